---
# The rest is in .config/molecule/config.yml.
scenario:
  name: addons
  test_sequence: [destroy, create, verify, destroy]
