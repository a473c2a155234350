---
galaxy_info:
  author: The kubekeel.cluster developers
  description: Gather the files for an air gap on the controller.
  license: GPL-3.0-or-later
  min_ansible_version: "2.16"
dependencies: []
