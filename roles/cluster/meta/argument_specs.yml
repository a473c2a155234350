---
argument_specs:
  main:
    short_description: Finish what the role node has built, write the kubeconfig and show a summary
    description: It waits for the nodes, and applies labels, taints, CoreDNS and manifests.
  configure:
    short_description: Wait for the nodes, and apply labels, CoreDNS and manifests
  export:
    short_description: Write the kubeconfig and the server token on the controller
    options:
      cluster_access:
        description: What the module cluster_config has just returned as access. It can spare the call to a server.
        type: dict
        default: {}
      cluster_export_is_change:
        description: Report writing those files as a change.
        type: bool
        default: false
  status:
    short_description: Look at the cluster's health
  join_token:
    short_description: Create, list or revoke join tokens
  remove:
    short_description: Drain or remove the nodes in keel_nodes
    options:
      cluster_removal_state:
        description: How far to take them.
        type: str
        choices: [drained, absent]
        default: absent
  rotate:
    short_description: Move a rotation on, as far as the members have confirmed
    options:
      cluster_rotation_start:
        description: Begin a rotation if none is under way.
        type: bool
        default: false
      cluster_rotation_parts:
        description: What to replace. By default C(keel_rotation_parts).
        type: list
        elements: str
  snapshot:
    short_description: Take a snapshot, and fetch it
  upgrade:
    short_description: Check an upgrade, or record it
    options:
      cluster_upgrade_state:
        description: Which of the two.
        type: str
        required: true
        choices: [started, recorded]
