---
argument_specs:
  main:
    short_description: Finish what the role node has built, write the kubeconfig and show a summary
    description:
      - It waits for the nodes, and applies labels, taints, CoreDNS, manifests and charts.
      - It reads the C(keel_*) variables that the role C(kubekeel.cluster.node) lists.
  configure:
    short_description: Wait for the nodes, and apply labels, CoreDNS, manifests and charts
    description: It acts for the whole cluster, whichever of its hosts the play has.
  export:
    short_description: Write the kubeconfig and the server token on the controller
    description: It acts for the whole cluster, whichever of its hosts the play has.
    options:
      cluster_access:
        description: What the module cluster_config has just returned as access. It can spare the call to a server.
        type: dict
        default: {}
      cluster_export_is_change:
        description: Report writing those files as a change also in the AWX wrappers, where they end with the job.
        type: bool
        default: false
  status:
    short_description: Look at the cluster's health
    description: It acts for the whole cluster, whichever of its hosts the play has.
  defragment:
    short_description: Compact and defragment etcd
    description: It acts for the whole cluster, whichever of its hosts the play has.
  diagnose:
    short_description: Fetch the hosts' logs and state into one archive
    description: It acts for the whole cluster, whichever of its hosts the play has.
  join_token:
    short_description: Create, list or revoke join tokens
    description: It acts for the whole cluster, whichever of its hosts the play has.
  remove:
    short_description: Drain or remove the nodes in keel_nodes
    description: It acts for the whole cluster, whichever of its hosts the play has.
    options:
      cluster_removal_state:
        description: How far to take them.
        type: str
        choices: [drained, absent]
        default: absent
  clear:
    short_description: Note that the removed servers in keel_nodes were reset in this run, and so hold no key
    description: It acts for the whole cluster, whichever of its hosts the play has.
  rotate:
    short_description: Move a rotation on, as far as the members have confirmed
    description: It acts for the whole cluster, whichever of its hosts the play has.
    options:
      cluster_rotation_start:
        description: Begin a rotation if none is under way.
        type: bool
        default: false
      cluster_rotation_parts:
        description: What to replace. By default C(keel_rotation_parts).
        type: list
        elements: str
  rotate_all:
    short_description: Move a rotation of every secret on, as far as the members have confirmed
    description: It acts for the whole cluster, whichever of its hosts the play has.
    options:
      cluster_rotation_start:
        description: Begin a rotation if none is under way.
        type: bool
        default: false
  revoke:
    short_description: End the credentials in keel_revoke
    description: It acts for the whole cluster, whichever of its hosts the play has.
  credentials:
    short_description: List the credentials that were issued to people, and still work
    description: It acts for the whole cluster, whichever of its hosts the play has.
  snapshot:
    short_description: Take a snapshot, and fetch it
    description: It acts for the whole cluster, whichever of its hosts the play has.
  upgrade:
    short_description: Take an upgrade into its next phase
    description: It acts for the whole cluster, whichever of its hosts the play has.
    options:
      cluster_upgrade_state:
        description: The state of the module kubekeel.cluster.upgrade.
        type: str
        required: true
        choices: [trying, judged, started, recorded, returning, returned]
  rollout:
    short_description: Have the agents that are in no inventory upgrade themselves, and wait for them
    description: It starts nothing unless the play has all of the inventory's nodes.
