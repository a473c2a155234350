---
galaxy_info:
  author: The kubekeel.cluster developers
  description: The steps that one server takes for the whole cluster.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
