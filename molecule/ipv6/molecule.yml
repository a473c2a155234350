---
# The rest is in .config/molecule/config.yml.
scenario:
  name: ipv6
  test_sequence: [destroy, create, verify, destroy]
