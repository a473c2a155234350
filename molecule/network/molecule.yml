---
# The rest is in .config/molecule/config.yml.
scenario:
  name: network
  test_sequence: [destroy, create, verify, destroy]
