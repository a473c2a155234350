---
# The rest is in .config/molecule/config.yml.
scenario:
  name: outages
  # Its tests begin with one server, and grow the cluster.
  test_sequence: [destroy, create, verify, destroy]
