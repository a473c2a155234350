---
galaxy_info:
  author: The kubekeel.cluster developers
  description: Survey the hosts, check the input and plan a run.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
