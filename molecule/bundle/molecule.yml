---
# The rest is in .config/molecule/config.yml.
scenario:
  name: bundle
  # Its tests begin with blank hosts.
  test_sequence: [destroy, create, verify, destroy]
