---
# What every scenario shares. A scenario's own molecule.yml is merged over this.
prerun: false
ansible:
  playbooks:
    create: ../shared/create.yml
    converge: ../shared/converge.yml
    destroy: ../shared/destroy.yml
  cfg:
    defaults:
      callback_result_format: yaml
verifier:
  name: testinfra
  options:
    exitfirst: true
    verbose: true
    capture: "no"
    durations: "10"
scenario:
  create_sequence: [create]
  converge_sequence: [create, converge]
  destroy_sequence: [destroy]
  test_sequence: [destroy, create, verify, destroy]
