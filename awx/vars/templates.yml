---
# An answer overrides the inventory, even an empty one. So surveys ask about the operation, not the cluster's settings.
# They have no boolean type.
shared_questions:
  - &deliver_host
    variable: deliver_host
    question_name: Host for files
    question_description: The inventory host that keeps kubeconfigs, join tokens and snapshots. It need not be a node.
    type: text
    required: false
  - &deliver_dir
    variable: deliver_dir
    question_name: Directory on that host
    question_description: It must exist, and the login user must be able to write to it. Empty means that user's home.
    type: text
    required: false
  - &confirm
    variable: keel_confirm
    question_name: The cluster's name
    question_description: This job deletes data. Type the name to go ahead.
    type: text
    required: true
  - &drain_timeout
    variable: keel_drain_timeout
    question_name: Time to drain each node
    type: text
    required: false
    default: 5m
  - &drain_discard
    variable: keel_drain_discard
    question_name: Discard pods' local data
    question_description: Go on although a drain loses data in an emptyDir, or a pod without a controller.
    type: multiplechoice
    required: false
    choices: ["false", "true"]
  - &rotation_id
    variable: keel_rotation_id
    question_name: Name of this rotation
    question_description: Such as 2027-q1. A launch with the same name resumes it or, if it is finished, does nothing.
    type: text
    required: true
  - &rotation_parts
    variable: keel_rotation_parts
    question_name: Keys to replace
    question_description: Choosing none replaces all five.
    type: multiselect
    required: false
    choices: [server, client, front_proxy, etcd, service_account]
  - &rotation_skip
    variable: keel_rotation_skip
    question_name: Agents not to wait for
    question_description: Node names, with commas between them.
    type: text
    required: false
  - &rotation_rollback
    variable: keel_rotation_rollback
    question_name: Roll back instead
    type: multiplechoice
    required: false
    choices: ["false", "true"]
    default: "false"

job_templates:
  - playbook: site
    description: Create, grow, reconfigure and heal the cluster.
    ask_limit: true
    survey: [*deliver_host, *deliver_dir]

  - playbook: adopt
    description: Take over a running kubeadm cluster. Holding after inspect only reports.
    survey:
      - variable: keel_adopt_until
        question_name: Hold after
        type: multiplechoice
        required: false
        choices: [inspect, record, servers, nodes, finish]
        default: inspect
      - variable: keel_confirm
        question_name: The cluster's name
        question_description: Type it to go past inspect.
        type: text
        required: false
      - variable: keel_adopt_rollback
        question_name: Roll back instead
        type: multiplechoice
        required: false
        choices: ["false", "true"]
        default: "false"
      - *deliver_host
      - *deliver_dir

  - playbook: prepare
    description: Install packages and binaries, and let blank hosts wait for join.yaml.
    ask_limit: true

  - playbook: bundle
    description: Gather the binaries, charts and images for an air gap, and deliver them as kubekeel-bundle.
    survey:
      - variable: deliver_host
        question_name: Host for the bundle
        question_description: Any host of the inventory. It need not be a node.
        type: text
        required: true
      - *deliver_dir

  - playbook: status
    description: Show the cluster's health, and fail if it is not healthy.

  - playbook: kubeconfig
    description: Deliver a new kubeconfig for an administrator or for the user that is named, or list those that work.
    survey:
      - variable: keel_kubeconfig_action
        question_name: Action
        type: multiplechoice
        required: false
        choices: [create, list]
        default: create
      - variable: keel_kubeconfig_user
        question_name: User
        question_description: Empty gives the administrator's kubeconfig.
        type: text
        required: false
      - variable: keel_kubeconfig_groups
        question_name: That user's groups
        question_description: With commas between them.
        type: text
        required: false
      - variable: keel_kubeconfig_ttl
        question_name: Lifetime of that user's kubeconfig
        question_description: Empty means 8h.
        type: text
        required: false
      - variable: deliver_host
        question_name: Host for the kubeconfig
        question_description: Any host of the inventory. It need not be a node. A list needs none.
        type: text
        required: false
      - *deliver_dir

  - playbook: diagnose
    description: Deliver an archive of the hosts' logs and state, without secrets.
    survey:
      - variable: deliver_host
        question_name: Host for the archive
        question_description: Any host of the inventory. It need not be a node.
        type: text
        required: true
      - *deliver_dir

  - playbook: join_token
    description: Create and deliver a join token, list them, or revoke one.
    survey:
      - variable: keel_join_token_action
        question_name: Action
        type: multiplechoice
        required: false
        choices: [create, list, revoke]
        default: create
      - variable: keel_join_token_role
        question_name: Role of the hosts that will join
        question_description: The token for servers is the server token, and does not expire.
        type: multiplechoice
        required: false
        choices: [agent, server]
        default: agent
      - variable: keel_join_token_ttl
        question_name: Lifetime
        question_description: A duration, or never.
        type: text
        required: false
        default: 24h
      - variable: keel_join_token_id
        question_name: Id of the token to revoke
        type: text
        required: false
      - *deliver_host
      - *deliver_dir

  - playbook: revoke
    description: End credentials at once.
    survey:
      - variable: keel_revoke
        question_name: Credentials to revoke
        question_description: Ids, user:NAME or node:NAME, one on each line.
        type: textarea
        required: true

  - playbook: remove_node
    description: Take nodes out of the cluster.
    survey:
      - variable: keel_nodes
        question_name: Nodes to remove
        question_description: Inventory or node names, one on each line.
        type: textarea
        required: true
      - *confirm
      - *drain_timeout
      - *drain_discard

  - playbook: reboot
    description: Reboot the nodes, one at a time.
    ask_limit: true
    survey: [*drain_timeout, *drain_discard]

  - playbook: maintain
    description: Run the inventory's keel_maintenance_tasks on each node, while it is out of service.
    ask_limit: true
    survey:
      - variable: keel_maintenance_batch
        question_name: Agents to maintain at once
        type: integer
        required: false
        min: 1
        max: 1000
        default: 1
      - *drain_timeout
      - *drain_discard

  - playbook: reset
    description: Make the hosts blank again.
    ask_limit: true
    survey:
      - *confirm
      - variable: keel_uninstall
        question_name: Also uninstall
        type: multiplechoice
        required: false
        choices: ["false", "true"]
        default: "false"

  - playbook: rotate_ca
    description: Replace the CAs and the service-account key.
    survey:
      - *rotation_id
      - *rotation_parts
      - variable: keel_rotation_until
        question_name: Last phase to run
        type: multiplechoice
        required: false
        choices: [stage, trust, sign, retire]
        default: sign
      - *rotation_rollback
      - *rotation_skip
      - *deliver_host
      - *deliver_dir

  - playbook: renew_certs
    description: Replace the nodes' certificates and keys now.
    ask_limit: true

  - playbook: rotate_token
    description: Move to the credential's new server token.
    survey: [*rotation_rollback]

  - playbook: rotate_encryption_key
    description: Replace the key that Secrets are encrypted with.
    survey: [*rotation_id, *rotation_rollback]

  - playbook: rotate_all
    description: Replace every CA and key, and move to the credential's new server token.
    survey: [*rotation_id, *rotation_rollback, *rotation_skip, *deliver_host, *deliver_dir]

  - playbook: snapshot
    description: Take a verified snapshot, and deliver it if a host is named.
    survey: [*deliver_host, *deliver_dir]

  - playbook: defragment
    description: Compact and defragment etcd, and end an alarm that no longer holds.

  - playbook: restore
    description: Replace the cluster's data with a snapshot.
    survey:
      - variable: restore_from
        question_name: Snapshot
        question_description: latest, survivor, an s3:// URL, a path on a server, or a file in the directory below.
        type: text
        required: true
      - *confirm
      - *deliver_host
      - *deliver_dir

  - playbook: verify_backup
    description: Prove that a snapshot restores, without touching the cluster.
    ask_limit: true
    survey:
      - &snapshot
        variable: restore_from
        question_name: Snapshot
        question_description: latest, an s3:// URL, a path on a server, or a file in the directory below.
        type: text
        required: false
        default: latest
      - *deliver_host
      - *deliver_dir

  - playbook: recover
    description: Bring a namespace, or what is missing from one, back from a snapshot.
    survey:
      - variable: keel_recover_namespace
        question_name: Namespace
        type: text
        required: true
      - *snapshot
      - *deliver_host
      - *deliver_dir

  - playbook: upgrade
    description: Move to the next Kubernetes or etcd version.
    ask_limit: true
    survey:
      - variable: keel_kubernetes_version
        question_name: Kubernetes version
        question_description: Empty keeps the running one. If the inventory sets a version, change it there too.
        type: text
        required: false
      - variable: keel_etcd_version
        question_name: etcd version
        question_description: Likewise.
        type: text
        required: false
      - variable: keel_upgrade_until
        question_name: Hold in
        question_description: Empty finishes the upgrade. In the trial there is still a way back.
        type: multiplechoice
        required: false
        choices: [trial]
      - variable: keel_upgrade_rollback
        question_name: Roll back instead
        type: multiplechoice
        required: false
        choices: ["false", "true"]
        default: "false"
      - variable: keel_upgrade_batch
        question_name: Kubelets to upgrade at once
        type: integer
        required: false
        min: 1
        max: 1000
        default: 1
      - *drain_timeout
      - *drain_discard

# Every node gets these answers, so all of them work on the same rotation.
workflow_survey: [*rotation_id, *rotation_parts, *rotation_skip, *deliver_host, *deliver_dir]

workflow_nodes:
  - identifier: sign
    playbook: rotate_ca
    answers:
      keel_rotation_until: sign
    on_success: [approve]

  - identifier: approve
    approval:
      name: "{{ kubekeel_prefix }}: retire the old keys?"
      description: >-
        Old and new keys both work now, and the previous job lists what retiring will end.
        Approve when every client has a new kubeconfig. Deny to go back to the old keys.
      # An approval that expires counts as denied.
      timeout: 0
    on_success: [retire]
    on_failure: [roll_back]

  - identifier: retire
    playbook: rotate_ca
    answers:
      keel_rotation_until: retire

  - identifier: roll_back
    playbook: rotate_ca
    answers:
      keel_rotation_until: retire
      keel_rotation_rollback: "true"
