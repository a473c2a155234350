---
# The rest is in .config/molecule/config.yml.
scenario:
  name: default
  test_sequence: [destroy, create, converge, idempotence, verify, destroy]
