---
galaxy_info:
  author: The kubekeel.cluster developers
  description: The steps that act on one node.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
