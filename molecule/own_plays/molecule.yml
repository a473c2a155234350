---
# The rest is in .config/molecule/config.yml.
scenario:
  name: own_plays
  # Its tests begin with blank hosts.
  test_sequence: [destroy, create, verify, destroy]
