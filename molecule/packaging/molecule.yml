---
# The rest is in .config/molecule/config.yml.
scenario:
  name: packaging
  # Its tests install the collection themselves, and begin with blank hosts.
  test_sequence: [destroy, create, verify, destroy]
