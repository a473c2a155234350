---
argument_specs:
  main:
    short_description: Survey the hosts, check the input and plan a run
    description:
      - Run it first, in a play on C(all). It reads and checks every C(keel_*) variable; see C(docs/variables.md).
      - The collection's other roles, and the lookup C(kubekeel.cluster.run), work from what it registers.
    options:
      survey_operation:
        description: The kind of playbook, which decides what is checked. C(operate) is any other work on a cluster.
        type: str
        required: true
        choices: [site, prepare, reset, remove_node, status, join_token, rotate_token, restore, upgrade, operate]
