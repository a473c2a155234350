---
argument_specs:
  main:
    short_description: Install, found or join, and reconfigure every host of the play
    description:
      - Followed by the role C(kubekeel.cluster.cluster), it builds what the playbook C(site) builds.
      - Servers restart one at a time, and the first that fails ends the play.
  prepare:
    short_description: Install packages and binaries
    options:
      node_standby:
        description: Prepare a blank host for every role, and let it wait for C(join.yaml).
        type: bool
        default: false
      node_versions:
        description: C(kubernetes_version) and C(etcd_version), in place of the plan's.
        type: dict
        default: {}
      node_resurvey:
        description: Look again at what is installed.
        type: bool
        default: false
  found:
    short_description: Claim the servers, and found the cluster on this host
  configure:
    short_description: Apply the inventory's settings to a node
    options:
      node_defer:
        description: Leave whatever needs a restart to a later play.
        type: bool
        default: false
  join:
    short_description: Get tokens from a server, and join
  update:
    short_description: Apply the cluster's record, with the node's saved settings
    options:
      node_renew:
        description: Also replace the node's certificates.
        type: bool
        default: false
  reboot:
    short_description: Drain the node, reboot it and wait until it is healthy
  leave:
    short_description: Stop the API server of a node that is about to be removed
  reset:
    short_description: Make the host blank
  stage:
    short_description: Verify keel_snapshot, and prepare the restored data
  restore:
    short_description: Take another step of a restore
    options:
      node_restore_state:
        description: The step.
        type: str
        required: true
        choices: [examined, stopped, started, finished]
  rejoin:
    short_description: Tell what a restore would write and restart, and change nothing
  upgrade:
    short_description: Move one part of a node to the plan's version
    options:
      node_component:
        description: The part.
        type: str
        required: true
        choices: [etcd, control_plane, kubelet]
  upgrade_kubelet:
    short_description: Drain a node, upgrade its kubelet and uncordon it
