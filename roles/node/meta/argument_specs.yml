---
argument_specs:
  main:
    short_description: Install, found or join, and reconfigure every host of the play
    description:
      - Followed by the role C(kubekeel.cluster.cluster), it builds what the playbook C(site) builds.
      - Servers restart one at a time, and the first that fails ends the play.
    options:
      keel_server_group:
        description: "The hosts with etcd, the control plane and pods. Default: C(server)."
        type: raw
      keel_agent_group:
        description: "The hosts that only run pods. Default: C(agent)."
        type: raw
      keel_etcd_group:
        description: "With split roles, the etcd hosts. Default: C(etcd)."
        type: raw
      keel_control_plane_group:
        description: "With split roles, the control-plane hosts. Default: C(kube_control_plane)."
        type: raw
      keel_node_group:
        description: "With split roles, the workers. Default: C(kube_node)."
        type: raw
      keel_cluster_name:
        description: "Names the kubeconfig's contexts. It cannot be changed after founding. Default: generated."
        type: raw
      keel_pod_cidr:
        description: "The range of pods' addresses, or one of each family (see C(docs/installing.md)). Each node gets a
          /24, or a /64. It cannot be changed after founding. Default: C(10.42.0.0/16)."
        type: raw
      keel_service_cidr:
        description: "The first range of Services' addresses, in the families of C(keel_pod_cidr). A ServiceCIDR adds
          more (see C(docs/network.md)). It cannot be changed after founding. Default: C(10.43.0.0/16)."
        type: raw
      keel_cluster_domain:
        description: "The DNS domain of Services. It cannot be changed after founding. Default: C(cluster.local)."
        type: raw
      keel_cni:
        description: "With C(none), install a pod network after C(site), which then waits only for nodes to register. It
          cannot be changed after founding. Default: C(builtin)."
        type: raw
      keel_kubernetes_version:
        description: "1.33 or later. Only C(upgrade) changes it. Default: the cluster's, else C(1.36.7)."
        type: raw
      keel_etcd_version:
        description: "3.5.11 or later. Only C(upgrade) changes it. Default: the cluster's, else by Kubernetes' version
          (see C(docs/upgrading.md)), usually C(3.5.35)."
        type: raw
      keel_vxlan_port:
        description: "The UDP port of the built-in pod network without encryption. While it changes, pods do not reach
          those of other nodes. Default: C(8472)."
        type: raw
      keel_pod_encryption:
        description: "Whether the built-in pod network uses WireGuard (see C(docs/network.md)) between nodes. Default:
          C(true)."
        type: raw
      keel_wireguard_port:
        description: "The UDP port of the built-in pod network with encryption. Default: C(8473)."
        type: raw
      keel_pod_access_from:
        description: "Up to 100 ranges from which other machines may route to pods and Services (see
          C(docs/network.md))."
        type: raw
      keel_kube_proxy:
        description: "Whether nodes run kube-proxy. Default: C(true)."
        type: raw
      keel_api_vip:
        description: "A virtual address for the API, of either family."
        type: raw
      keel_api_endpoint:
        description: "The URL or name by which clients reach the API. Without a port it is 6443."
        type: raw
      keel_manifests:
        description: "Files and directories with objects to apply (see C(docs/settings.md)), in order."
        type: raw
      keel_addons:
        description: "Add-ons (see C(docs/addons.md)): a list of C(ingress), C(storage), C(metrics) and
          C(load_balancer), or C(all) or C(none)."
        type: raw
      keel_load_balancer_addresses:
        description: "Free addresses for LoadBalancer Services (see C(docs/addons.md)): a list of up to 100 addresses,
          networks and ranges C(FIRST-LAST)."
        type: raw
      keel_helm_version:
        description: "4.0 or later. Servers get Helm if this, C(keel_addons) or C(keel_charts) is set. Default: the
          servers' until an C(upgrade), else C(4.2.4)."
        type: raw
      keel_dns_upstreams:
        description: "Where CoreDNS (see C(docs/settings.md)) looks up outside names: addresses, each with an optional
          port. Default: its node's name servers."
        type: raw
      keel_dns_stub_zones:
        description: "A mapping of domains to the name servers that CoreDNS asks for them."
        type: raw
      keel_dns_replicas:
        description: "How many pods CoreDNS has. Default: 2, or what an autoscaler has set."
        type: raw
      keel_monitoring:
        description: "Whether Prometheus can scrape (see C(docs/monitoring.md)) etcd, the scheduler, the controller
          manager, kube-proxy and our checks. Default: C(false)."
        type: raw
      keel_tls_sans:
        description: "More names and addresses for the API's certificate. API servers take them up without a restart."
        type: raw
      keel_cert_lifetime:
        description: "The lifetime of nodes' certificates; at least C(2m). Default: C(365d)."
        type: raw
      keel_ephemeral_timeout:
        description: "How long an ephemeral agent (see C(docs/operations.md)) may stay silent; at least C(2m). Default:
          C(10m)."
        type: raw
      keel_coredns_image:
        description: "If unset, C(site) keeps the cluster's and C(upgrade) moves to the default. Default: by Kubernetes'
          version (see C(docs/upgrading.md)), usually C(registry.k8s.io/coredns/coredns:v1.14.2)."
        type: raw
      keel_node_name:
        description: "The Node's name, in lower case. Default: the hostname."
        type: raw
      keel_node_ip:
        description: "The node's address, or one of each family. Kubespray's C(ip) counts too. Default: chosen (see
          C(docs/installing.md))."
        type: raw
      keel_join_url:
        description: "Where to find servers that are not in the inventory. A list. Nothing depends on it after the first
          contact."
        type: raw
      keel_node_labels:
        description: "The Node's labels, as a mapping."
        type: raw
      keel_node_taints:
        description: "The Node's taints, as a list of C(KEY=VALUE:EFFECT)."
        type: raw
      keel_node_ephemeral:
        description: "Whether an autoscaler owns this agent (see C(docs/operations.md)), so that it leaves when it is
          gone. Default: C(false)."
        type: raw
      keel_etcd_args:
        description: "Extra flags, as a mapping. A list repeats its flag. Each replaces our flag of that name; those
          that we depend on are refused."
        type: raw
      keel_apiserver_args:
        description: "Extra flags for the API server, as in C(keel_etcd_args). C(enable-admission-plugins) adds to
          NodeRestriction."
        type: raw
      keel_controller_manager_args:
        description: "Extra flags for the controller manager, as in C(keel_etcd_args)."
        type: raw
      keel_scheduler_args:
        description: "Extra flags for the scheduler, as in C(keel_etcd_args)."
        type: raw
      keel_kubelet_args:
        description: "Extra flags for the kubelet, as in C(keel_etcd_args)."
        type: raw
      keel_kube_proxy_args:
        description: "Extra flags for kube-proxy, as in C(keel_etcd_args)."
        type: raw
      keel_kubelet_config:
        description: "Merged over our KubeletConfiguration."
        type: raw
      keel_audit_log:
        description: "Whether API servers keep an audit log (see C(docs/settings.md)). Default: C(true)."
        type: raw
      keel_audit_policy:
        description: "The audit policy, as a mapping or as text. Default: built in."
        type: raw
      keel_registry_mirrors:
        description: "A mapping of registries (see C(docs/settings.md)) to their mirrors' URLs."
        type: raw
      keel_registry_cas:
        description: "A mapping of registries and mirrors to their CAs, as PEM."
        type: raw
      keel_no_proxy:
        description: "Domains, addresses and ranges to reach without the proxy."
        type: raw
      keel_pause_image:
        description: "The image of a pod's sandbox. If unset, C(upgrade) moves to the default. Default: by Kubernetes'
          version (see C(docs/upgrading.md)), usually C(registry.k8s.io/pause:3.10.2)."
        type: raw
      keel_containerd_version:
        description: "A version of upstream's containerd (see C(docs/settings.md)) from 1.7, or C(package) for the
          distribution's. Only C(upgrade) changes it. Default: the node's, else by Kubernetes' version (see
          C(docs/upgrading.md))."
        type: raw
      keel_runc_version:
        description: "Upstream's runc, 1.1.12 or later, which comes with upstream's containerd. Only C(upgrade) changes
          it. Default: the node's, else C(1.4.4)."
        type: raw
      keel_dns_servers:
        description: "The addresses at which pods look up outside names (see C(docs/settings.md)), or C(none). Default:
          the host's."
        type: raw
      keel_open_firewall:
        description: "Whether to open the cluster's ports (see C(docs/installing.md)) in ufw or firewalld. If not,
          C(site) prints rules. Default: C(true)."
        type: raw
      keel_keep_adopted:
        description: "Whether the settings that C(adopt) (see C(docs/adopting.md)) has carried over hold beneath the
          inventory's. Set it for all hosts. Default: C(true)."
        type: raw
      keel_install_packages:
        description: "Set it to false if you install the packages yourself (see C(docs/installing.md)). Default:
          C(true)."
        type: raw
      keel_bundle_architectures:
        description: "The host's architectures, for C(bundle) (see C(docs/air-gap.md)): C(amd64), C(arm64) or both.
          Default: C(amd64)."
        type: raw
      keel_bundle_images:
        description: "More images for C(bundle) to gather."
        type: raw
      keel_artifacts_dir:
        description: "Binaries, images and charts (see C(docs/air-gap.md)) on the controller."
        type: raw
      keel_mirror:
        description: "Another download host."
        type: raw
      keel_snapshot_interval:
        description: "The time between an etcd host's scheduled snapshots (see C(docs/recovery.md)), or C(never).
          Default: C(6h)."
        type: raw
      keel_snapshot_retention:
        description: "How many scheduled snapshots each host keeps. Default: C(12)."
        type: raw
      keel_s3_url:
        description: "C(s3://BUCKET/FOLDER), to copy snapshots to."
        type: raw
      keel_s3_endpoint:
        description: "The URL of another S3 server. Default: AWS."
        type: raw
      keel_s3_region:
        description: "The bucket's region. Default: C(us-east-1)."
        type: raw
      keel_s3_ca:
        description: "The CA of C(keel_s3_endpoint), as PEM. Default: the host's CAs."
        type: raw
      keel_token_dest:
        description: "Where the server token (see C(docs/recovery.md)) is written. Earlier content is kept beside it.
          Default: C(CLUSTER_NAME.token) beside C(keel_kubeconfig), unless C(keel_token) is set."
        type: raw
      keel_kubeconfig:
        description: "Where the administrator's kubeconfig (see C(docs/operations.md)) is written, or merged in.
          Default: C(~/.kube/CLUSTER_NAME.kubeconfig)."
        type: raw
      keel_kubeconfig_action:
        description: "C(create), or C(list) for the credentials that still work (see C(docs/security.md)). Default:
          C(create)."
        type: raw
      keel_revoke:
        description: "What C(revoke) (see C(docs/security.md)) ends: kubeconfig paths, ids, C(user:NAME) and
          C(node:NAME)."
        type: raw
      keel_kubeconfig_user:
        description: "With it, the playbook C(kubeconfig) writes one for a person (see C(docs/operations.md))."
        type: raw
      keel_kubeconfig_groups:
        description: "That person's groups."
        type: raw
      keel_kubeconfig_ttl:
        description: "That kubeconfig's life, C(1m) to C(365d). Default: C(8h)."
        type: raw
      keel_confirm:
        description: "Must be the cluster's name for C(adopt), C(remove_node), C(restore) and C(reset). With it, C(site)
          removes the settings that are no longer given (see C(docs/operations.md)), and C(upgrade) passes two of its
          guards (see C(docs/upgrading.md)). For C(reset), which also deletes a host's automatic snapshots, each host
          may have its own."
        type: raw
      keel_nodes:
        description: "The nodes to remove, by inventory or node name."
        type: raw
      keel_drain_timeout:
        description: "How long the drain (see C(docs/operations.md)) of a node may take. Each may have its own. Default:
          C(5m)."
        type: raw
      keel_drain_discard:
        description: "Whether a drain (see C(docs/operations.md)) of the node may lose C(emptyDir) data and pods without
          a controller. Default: C(false)."
        type: raw
      keel_health_timeout:
        description: "How long a node's services may take to be healthy, and the node to work at the end of C(site).
          Default: C(2m)."
        type: raw
      keel_join_token_action:
        description: "C(create), C(list) or C(revoke). Default: C(create)."
        type: raw
      keel_join_token_dest:
        description: "The file for a new token."
        type: raw
      keel_join_token_role:
        description: "C(agent) or C(server). Default: C(agent)."
        type: raw
      keel_join_token_ttl:
        description: "A duration, or C(never). Default: C(24h)."
        type: raw
      keel_join_token_id:
        description: "The token to revoke."
        type: raw
      keel_rotation_id:
        description: "Names a rotation, so that a finished one is not repeated. Default: the time."
        type: raw
      keel_rotation_parts:
        description: "Any of C(server), C(client), C(front_proxy), C(etcd) and C(service_account). Default: all five."
        type: raw
      keel_rotation_until:
        description: "Hold after C(stage), C(trust) or C(sign). Default: C(retire)."
        type: raw
      keel_rotation_rollback:
        description: "Go back to the old keys. Default: C(false)."
        type: raw
      keel_rotation_skip:
        description: "Agents, by node name, not to wait for."
        type: raw
      keel_snapshot_action:
        description: "C(create), or C(list) what is on the hosts and in S3. Default: C(create)."
        type: raw
      keel_diagnose_dest:
        description: "A file or directory for the archive of C(diagnose). Default: the working directory."
        type: raw
      keel_bundle_dest:
        description: "The directory on the controller in which C(bundle) (see C(docs/air-gap.md)) gathers the files for
          an air gap."
        type: raw
      keel_status_dest:
        description: "A file on the controller for the status as JSON (see C(docs/status-json.md))."
        type: raw
      keel_snapshot_dest:
        description: "A file or directory to fetch a snapshot to."
        type: raw
      keel_snapshot:
        description: "What to open (see C(docs/recovery.md)): a path, an C(s3://) URL, C(latest) or, for C(restore),
          C(survivor). Default: C(latest) for C(verify_backup)."
        type: raw
      keel_recover_namespace:
        description: "The namespace that C(recover) brings back."
        type: raw
      keel_adopt_until:
        description: "Hold after C(inspect), C(record), C(servers) or C(nodes). Default: C(finish)."
        type: raw
      keel_adopt_rollback:
        description: "Give the cluster back to kubeadm. Default: C(false)."
        type: raw
      keel_upgrade_batch:
        description: "How many kubelets are upgraded at once. Default: C(1)."
        type: raw
      keel_upgrade_until:
        description: "With C(trial), C(upgrade) holds while the new control planes run as the old version. Default: to
          the end."
        type: raw
      keel_upgrade_rollback:
        description: "Take the upgrade back. Default: C(false)."
        type: raw
      keel_maintenance_tasks:
        description: "The file of tasks that C(maintain) (see C(docs/operations.md)) runs on each node."
        type: raw
      keel_maintenance_batch:
        description: "How many agents are maintained at once. Default: C(1)."
        type: raw
      keel_uninstall:
        description: "Whether a host that is made blank also loses what was installed (see C(docs/operations.md)).
          Default: C(false)."
        type: raw
  prepare:
    short_description: Install packages and binaries
    description: It acts on every host of the play.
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
    description: It acts on the founder, if there is no cluster yet.
  configure:
    short_description: Apply the inventory's settings to a node
    description: It acts on every host of the play, servers one at a time.
    options:
      node_defer:
        description: Leave whatever needs a restart to a later play.
        type: bool
        default: false
  join:
    short_description: Get tokens from a server, and join
    description: It acts on the hosts that have not joined.
  update:
    short_description: Apply the cluster's record, with the node's saved settings
    description: It acts on every host of the play, servers one at a time.
    options:
      node_renew:
        description: Also replace the node's certificates.
        type: bool
        default: false
  check:
    short_description: Wait until the node and its pod network work
    description: It acts on every host of the play.
  reboot:
    short_description: Drain the node, reboot it and wait until it is healthy
    description: It acts on every node of the play, servers one at a time.
  maintain:
    short_description: Drain the node, run keel_maintenance_tasks on it and wait until it is healthy
    description: It acts on every node of the play, servers one at a time.
  check_upgrade:
    short_description: Fail if the new binaries reject a setting, or no longer serve what is in use
    description:
      - It checks all nodes of the play at once, and changes nothing.
  check_drains:
    short_description: Fail if a drain would lose a pod or its data
    description:
      - It checks all nodes of the play at once, and changes nothing.
      - The entry points that drain do so too, but under C(serial) only for their own batch.
    options:
      node_drain_for:
        description: The work that the nodes are to be drained for.
        type: str
        required: true
        choices: [reboot, maintain, upgrade]
  maintenance_progress:
    short_description: Ask which nodes an unfinished maintenance has done, so that maintain passes over them
    description: It acts on one server.
  maintenance_finish:
    short_description: Let the next maintenance start from the beginning, if all nodes are done
    description: It acts on one server.
  leave:
    short_description: Stop the API server of a node that is about to be removed
    description: It acts on the servers in C(keel_nodes).
  move_snapshots:
    short_description: Move manual snapshots to a server that stays
    description: It acts on the hosts that hold snapshots and are agents, or are about to be reset.
  reset:
    short_description: Make the host blank
    description: It acts on every host of the play, and needs C(keel_confirm).
  stage:
    short_description: Verify keel_snapshot, and prepare the restored data
    description: It acts on the host that restores the data.
  restore:
    short_description: Take another step of a restore
    description: It acts on the hosts that the step is for.
    options:
      node_restore_state:
        description: The step.
        type: str
        required: true
        choices: [examined, stopped, started, finished]
  rejoin:
    short_description: Tell what a restore would write and restart, and change nothing
    description: It acts on the hosts that would join the restored cluster.
  verify_backup:
    short_description: Prove that keel_snapshot restores
    description: It acts on one etcd host of the play, which may be blank.
  recover:
    short_description: Bring keel_recover_namespace back from keel_snapshot
    description: It acts on one etcd host of the play.
  upgrade:
    short_description: Move one part of a node to the plan's version
    description: It acts on the nodes that are behind, servers one at a time.
    options:
      node_component:
        description: The part.
        type: str
        required: true
        choices: [etcd, trial, origin, control_plane, kubelet]
  adopt:
    short_description: Take one step of an adoption or its rollback, in the order of the playbook adopt
    description: It acts on every host of the play.
    options:
      node_adoption:
        description: The step.
        type: str
        required: true
        choices: [renewed, fenced, committed, encrypted, retired, node_undone, server_undone, erased, forgotten]
  adopt_record:
    short_description: Turn a kubeadm cluster's keys and settings into the bootstrap record
    description: It acts on one server.
  adopt_turn:
    short_description: Put our services in the place of kubeadm's, on one server at a time
    description: It acts on every host of the play.
    options:
      node_adoption:
        description: The control plane and etcd, or kubelet, containerd and kube-proxy.
        type: str
        required: true
        choices: [server, node]
      node_adoption_hosts:
        description: Whose turn it is. Only with V(adoption_nodes) do agents get a join token.
        type: str
        required: true
        choices: [adoption_servers, adoption_nodes]
  upgrade_kubelet:
    short_description: Drain a node, upgrade its kubelet and uncordon it
    description: It acts on the nodes that are behind, servers one at a time.
