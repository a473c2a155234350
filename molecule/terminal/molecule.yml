---
# The rest is in .config/molecule/config.yml.
scenario:
  name: terminal
  # Its tests begin with blank hosts.
  test_sequence: [destroy, create, verify, destroy]
