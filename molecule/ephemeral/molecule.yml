---
# The rest is in .config/molecule/config.yml.
scenario:
  name: ephemeral
  test_sequence: [destroy, create, converge, verify, destroy]
