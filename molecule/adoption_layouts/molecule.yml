---
# The rest is in .config/molecule/config.yml.
scenario:
  name: adoption_layouts
  test_sequence: [destroy, create, verify, destroy]
