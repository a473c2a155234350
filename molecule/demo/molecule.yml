---
# The rest is in .config/molecule/config.yml.
scenario:
  name: demo
  # `make demo` boots its own hosts.
  test_sequence: [destroy, verify, destroy]
