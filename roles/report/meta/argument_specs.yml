---
argument_specs:
  main:
    short_description: End a run with its summary, and fail if it left something undone
    description: The result is also recorded with C(set_stats), as C(kubekeel). It holds no secret.
    options:
      report_playbook:
        description: The playbook that ends.
        type: str
        required: true
        choices:
          [site, prepare, kubeconfig, reset, status, join_token, remove_node, reboot, renew_certs, rotation, snapshot,
           restore, upgrade]
