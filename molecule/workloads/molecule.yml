---
# The rest is in .config/molecule/config.yml.
scenario:
  name: workloads
  # The released collection builds the first cluster.
  test_sequence: [destroy, create, verify, destroy]
