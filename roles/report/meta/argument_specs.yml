---
argument_specs:
  main:
    short_description: End a run with its summary, and fail if it left something undone
    description: The result is also recorded with C(set_stats), as C(kubekeel). It holds no secret.
    options:
      report_playbook:
        description: The playbook whose steps have run, or C(rotation) for any rotation.
        type: str
        required: true
