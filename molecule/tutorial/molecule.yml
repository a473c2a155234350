---
# The rest is in .config/molecule/config.yml.
scenario:
  name: tutorial
  test_sequence: [destroy, create, verify, destroy]
