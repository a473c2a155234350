---
# The rest is in .config/molecule/config.yml.
scenario:
  name: adoption
  test_sequence: [destroy, create, verify, destroy]
