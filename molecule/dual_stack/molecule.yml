---
# The rest is in .config/molecule/config.yml.
scenario:
  name: dual_stack
  test_sequence: [destroy, create, verify, destroy]
