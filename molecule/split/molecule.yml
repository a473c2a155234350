---
# The rest is in .config/molecule/config.yml.
scenario:
  name: split
  test_sequence: [destroy, create, converge, verify, destroy]
