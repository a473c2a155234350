---
galaxy_info:
  author: The kubekeel.cluster developers
  description: End a run with its summary.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
