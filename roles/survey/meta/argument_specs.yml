---
argument_specs:
  main:
    short_description: Survey the hosts, check the input and plan a run
    description:
      - It reads and checks every C(keel_*) variable; see C(docs/variables.md).
      - The other roles survey by themselves. Run this one first to share one plan among several plays, which the
        lookup C(kubekeel.cluster.run) then chooses hosts for.
    options:
      survey_operation:
        description:
          - What to check and plan for. The name of a playbook; C(rotation) for C(rotate_ca) and
            C(rotate_encryption_key); C(operate) for any other work on a cluster.
        type: str
        required: true
