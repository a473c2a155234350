"""This table is the source of docs/variables.md. After a change, run `python tools/reference.py`."""

from __future__ import annotations

from typing import Any

from .. import layout, releases, values
from ..components import audit, containerd_config, extra_files, proxy, registries
from ..model import tokens
from . import charts, flag_rules, parsers
from .variable import Scope, Secrecy, Variable

_CONTROL_PLANE = ("apiserver", "controller-manager", "scheduler")

_GROUPS = (
    Variable("server_group", values.text, Scope.GROUPS, "The hosts with etcd, the control plane and pods", "server"),
    Variable("agent_group", values.text, Scope.GROUPS, "The hosts that only run pods", "agent"),
    Variable("etcd_group", values.text, Scope.GROUPS, "With split roles, the etcd hosts", "etcd"),
    Variable(
        "control_plane_group",
        values.text,
        Scope.GROUPS,
        "With split roles, the control-plane hosts",
        "kube_control_plane",
    ),
    Variable("node_group", values.text, Scope.GROUPS, "With split roles, the workers", "kube_node"),
)

_CLUSTER = (
    Variable(
        "cluster_name",
        values.dns_name,
        Scope.FIXED,
        "Names the kubeconfig's contexts",
        if_unset="generated",
        label="cluster name",
    ),
    Variable(
        "pod_cidr",
        # The controller manager splits an IPv6 range into at most 65,536.
        values.cidrs({4: (8, 23), 6: (48, 63)}),
        Scope.FIXED,
        "The range of pods' addresses, or [one of each family](installing.md#ipv6-and-dual-stack). "
        "Each node gets a /24, or a /64",
        default="10.42.0.0/16",
        read_by=("controller-manager", "proxy", "containerd", "sync"),
        label="pod CIDR",
    ),
    Variable(
        "service_cidr",
        values.cidrs({4: (12, 27), 6: (108, 123)}),
        Scope.FIXED,
        "The range of Services' addresses, in the families of `keel_pod_cidr`",
        default="10.43.0.0/16",
        read_by=("apiserver", "controller-manager", "kubelet", "containerd"),
        label="service CIDR",
    ),
    Variable(
        "cluster_domain",
        values.dns_name,
        Scope.FIXED,
        "The DNS domain of Services",
        default="cluster.local",
        read_by=("apiserver", "kubelet", "containerd"),
        label="DNS domain",
    ),
    Variable(
        "cni",
        values.one_of("builtin", "none"),
        Scope.FIXED,
        "With `none`, install a pod network after `site`, which then waits only for nodes to register",
        default="builtin",
        read_by=("sync",),
        label="pod network",
    ),
    Variable(
        "kubernetes_version",
        parsers.at_least("1.33.0"),
        Scope.CLUSTER,
        "1.33 or later. Only `upgrade` changes it",
        default=releases.DEFAULT.kubernetes,
        if_unset="the cluster's, else {}",
        read_by=(*_CONTROL_PLANE, "kubelet", "proxy"),
    ),
    Variable(
        "etcd_version",
        parsers.at_least("3.5.11"),
        Scope.CLUSTER,
        "3.5.11 or later. Only `upgrade` changes it",
        default=releases.DEFAULT.etcd,
        if_unset="the cluster's, else [by Kubernetes' version](upgrading.md#versions), usually {}",
        read_by=("etcd",),
    ),
    Variable(
        "vxlan_port",
        parsers.port,
        Scope.CLUSTER,
        "The UDP port of the built-in pod network. While it changes, pods do not reach those of other nodes",
        default="8472",
        read_by=("sync",),
    ),
    Variable("kube_proxy", values.boolean, Scope.CLUSTER, "Whether nodes run kube-proxy", "true", read_by=("proxy",)),
    Variable(
        "api_vip",
        values.address,
        Scope.CLUSTER,
        "A virtual address for the API, of either family",
        read_by=("vip", "apiserver", "containerd"),
    ),
    Variable(
        "api_endpoint",
        values.server_url(layout.API_PORT),
        Scope.CLUSTER,
        "The URL or name by which clients reach the API",
        read_by=("apiserver", "containerd"),
    ),
    Variable(
        "manifests",
        values.list_of(values.text),
        Scope.RUN,
        "Files and directories with [objects to apply](settings.md#manifests), in order",
    ),
    Variable(
        "charts",
        charts.parse,
        Scope.CLUSTER,
        "[Helm releases](addons.md#charts), in order: a list of `name`, `chart`, `repo`, `version`, `namespace`, "
        "`values`, `state`, `timeout` and `wait`",
        secrecy=Secrecy.SECRET,
    ),
    Variable(
        "helm_version",
        parsers.at_least("4.0.0"),
        Scope.CLUSTER,
        "4.0 or later. Servers get Helm if this or `keel_charts` is set",
        default=releases.HELM,
    ),
    Variable(
        "dns_upstreams",
        values.list_of(parsers.resolver),
        Scope.CLUSTER,
        "Where [CoreDNS](settings.md#dns) looks up outside names: addresses, each with an optional port",
        if_unset="its node's name servers",
    ),
    Variable(
        "dns_stub_zones",
        parsers.stub_zones,
        Scope.CLUSTER,
        "A mapping of domains to the name servers that CoreDNS asks for them",
    ),
    Variable(
        "dns_replicas",
        values.count,
        Scope.CLUSTER,
        "How many pods CoreDNS has",
        if_unset="2, or what an autoscaler has set",
    ),
    Variable(
        "monitoring",
        values.boolean,
        Scope.CLUSTER,
        "Whether [Prometheus can scrape](monitoring.md) etcd, the scheduler, the controller manager, kube-proxy and "
        "our checks",
        default="false",
        read_by=("etcd", "controller-manager", "scheduler", "proxy", "sync"),
    ),
    Variable(
        "tls_sans",
        values.list_of(values.subject_name),
        Scope.CLUSTER,
        "More names and addresses for the API's certificate. API servers take them up without a restart",
        read_by=("apiserver",),
    ),
    Variable(
        "cert_lifetime",
        parsers.lifetime,
        Scope.CLUSTER,
        "The lifetime of nodes' certificates; at least `2m`",
        default="365d",
        read_by=("boot", "join", "sync"),
    ),
    Variable(
        "coredns_image",
        values.image,
        Scope.CLUSTER,
        "If unset, `site` keeps the cluster's and `upgrade` moves to the default",
        default=releases.DEFAULT.coredns_image,
        if_unset="[by Kubernetes' version](upgrading.md#versions), usually {}",
    ),
)

_NODES = (
    Variable("node_name", values.node_name, Scope.NODE, "The Node's name, in lower case", if_unset="the hostname"),
    Variable(
        "node_ip",
        values.node_addresses,
        Scope.NODE,
        "The node's address, or one of each family. Kubespray's `ip` counts too",
        if_unset="[chosen](installing.md#names-and-addresses)",
    ),
    Variable(
        "join_url",
        values.list_of(values.server_url(layout.JOIN_PORT)),
        Scope.NODE,
        "Where to find servers that are not in the inventory. A list. Nothing depends on it after the first contact",
    ),
    Variable("node_labels", values.labels, Scope.NODE, "The Node's labels, as a mapping", read_by=("kubelet",)),
    Variable(
        "node_taints",
        values.list_of(values.taint),
        Scope.NODE,
        "The Node's taints, as a list of `KEY=VALUE:EFFECT`",
        read_by=("kubelet",),
    ),
    Variable(
        "etcd_args",
        flag_rules.flags(flag_rules.ETCD),
        Scope.NODE,
        "Extra flags, as a mapping. A list repeats its flag. Each replaces our flag of that name; "
        "those that we depend on are refused",
        read_by=("etcd",),
    ),
    Variable(
        "apiserver_args",
        flag_rules.flags(flag_rules.APISERVER),
        Scope.NODE,
        "Extra flags for the API server, as in `keel_etcd_args`",
        read_by=("apiserver",),
    ),
    Variable(
        "controller_manager_args",
        flag_rules.flags(flag_rules.CONTROLLER_MANAGER),
        Scope.NODE,
        "Extra flags for the controller manager, as in `keel_etcd_args`",
        read_by=("controller-manager",),
    ),
    Variable(
        "scheduler_args",
        flag_rules.flags(flag_rules.SCHEDULER),
        Scope.NODE,
        "Extra flags for the scheduler, as in `keel_etcd_args`",
        read_by=("scheduler",),
    ),
    Variable(
        "kubelet_args",
        flag_rules.flags(flag_rules.KUBELET),
        Scope.NODE,
        "Extra flags for the kubelet, as in `keel_etcd_args`",
        read_by=("kubelet",),
    ),
    Variable(
        "kube_proxy_args",
        flag_rules.flags(flag_rules.KUBE_PROXY),
        Scope.NODE,
        "Extra flags for kube-proxy, as in `keel_etcd_args`",
        read_by=("proxy",),
    ),
    Variable(
        "kubelet_config",
        flag_rules.kubelet_config,
        Scope.NODE,
        "Merged over our KubeletConfiguration",
        read_by=("kubelet",),
    ),
    Variable(
        "extra_files",
        extra_files.parse,
        Scope.NODE,
        "[Files that components read](settings.md#files-for-components): a mapping of names to content",
        secrecy=Secrecy.PRIVATE,
        read_by=("etcd", *_CONTROL_PLANE, "kubelet", "proxy"),
    ),
    Variable(
        "audit_log",
        values.boolean,
        Scope.NODE,
        "Whether API servers keep an [audit log](settings.md#audit-log)",
        default="true",
        read_by=("apiserver",),
    ),
    Variable(
        "audit_policy",
        audit.policy,
        Scope.NODE,
        "The audit policy, as a mapping or as text",
        if_unset="built in",
        read_by=("apiserver",),
    ),
    Variable(
        "registry_mirrors",
        registries.mirrors,
        Scope.NODE,
        "A mapping of [registries](settings.md#registries) to their mirrors' URLs",
        read_by=("containerd",),
    ),
    Variable(
        "registry_cas",
        registries.authorities,
        Scope.NODE,
        "A mapping of registries and mirrors to their CAs, as PEM",
        read_by=("containerd",),
    ),
    Variable(
        "registry_auth",
        registries.credentials,
        Scope.NODE,
        "A mapping of registries and mirrors to `username` and `password`",
        secrecy=Secrecy.PRIVATE,
        read_by=("containerd",),
    ),
    Variable(
        "http_proxy",
        proxy.url,
        Scope.NODE,
        "A [proxy](settings.md#an-http-proxy) for packages, downloads and image pulls",
        secrecy=Secrecy.PRIVATE,
        read_by=("containerd",),
    ),
    Variable(
        "no_proxy",
        values.list_of(proxy.exception),
        Scope.NODE,
        "Domains, addresses and ranges to reach without the proxy",
        read_by=("containerd",),
    ),
    Variable(
        "pause_image",
        values.image,
        Scope.NODE,
        "The image of a pod's sandbox. If unset, `upgrade` moves to the default",
        default=releases.DEFAULT.pause_image,
        if_unset="[by Kubernetes' version](upgrading.md#versions), usually {}",
        read_by=("containerd",),
    ),
    Variable(
        "containerd_version",
        parsers.at_least("1.7.0"),
        Scope.NODE,
        "[Upstream's containerd](settings.md#containerd), in place of a package. Only `upgrade` changes it",
        if_unset="the node's, else the package",
        read_by=("containerd",),
    ),
    Variable(
        "runc_version",
        parsers.at_least("1.1.12"),
        Scope.NODE,
        "Upstream's runc, which comes with `keel_containerd_version`. Only `upgrade` changes it",
        if_unset=f"the node's, else `{releases.RUNC}`",
        read_by=("containerd",),
    ),
    Variable(
        "containerd_config",
        containerd_config.parse,
        Scope.NODE,
        "Merged over our [configuration of containerd](settings.md#containerd): a mapping, or TOML",
        secrecy=Secrecy.PRIVATE,
        read_by=("containerd",),
    ),
    Variable(
        "dns_servers",
        parsers.dns_servers,
        Scope.NODE,
        "The addresses at which pods look up [outside names](installing.md#hosts-with-a-past), or `none`",
        if_unset="the host's",
        read_by=("kubelet", "join"),
    ),
    Variable(
        "open_firewall",
        values.boolean,
        Scope.NODE,
        "Whether to open [the cluster's ports](installing.md#ports) in ufw or firewalld. If not, `site` prints rules",
        default="true",
        read_by=("sync",),
    ),
    Variable(
        "keep_adopted",
        values.boolean,
        Scope.NODE,
        "Whether the settings that [`adopt`](adopting.md#settings) has carried over hold beneath the inventory's. "
        "Set it for all hosts",
        default="true",
    ),
    Variable(
        "install_packages",
        values.boolean,
        Scope.NODE,
        "Set it to false if you [install the packages yourself](installing.md#other-systems)",
        default="true",
    ),
    Variable(
        "artifacts_dir", values.text, Scope.NODE, "[Binaries and images](installing.md#binaries) on the controller"
    ),
    Variable("mirror", values.web_url, Scope.NODE, "Another download host"),
    Variable(
        "snapshot_interval",
        parsers.duration_or_never,
        Scope.NODE,
        "The time between an etcd host's scheduled [snapshots](recovery.md), or `never`",
        default="6h",
        read_by=("sync",),
        servers_only=True,
    ),
    Variable(
        "snapshot_retention",
        values.count,
        Scope.NODE,
        "How many scheduled snapshots each host keeps",
        default="12",
        read_by=("sync",),
        servers_only=True,
    ),
    Variable(
        "s3_url",
        parsers.s3_url,
        Scope.NODE,
        "`s3://BUCKET/FOLDER`, to copy snapshots to",
        read_by=("sync",),
        servers_only=True,
    ),
    Variable(
        "s3_endpoint",
        values.web_url,
        Scope.NODE,
        "The URL of another S3 server",
        if_unset="AWS",
        read_by=("sync",),
        servers_only=True,
    ),
    Variable(
        "s3_region",
        values.dns_name,
        Scope.NODE,
        "The bucket's region",
        default="us-east-1",
        read_by=("sync",),
        servers_only=True,
    ),
)

_SECRETS = (
    Variable(
        "token",
        tokens.check,
        Scope.CLUSTER,
        "The server token: at least 16 characters, 8 of them different. If set, it must be the cluster's",
        if_unset="generated",
        secrecy=Secrecy.SECRET,
    ),
    Variable(
        "new_token",
        tokens.check,
        Scope.CLUSTER,
        "The next server token, for `rotate_token`",
        if_unset="generated",
        secrecy=Secrecy.SECRET,
    ),
    Variable(
        "token_dest",
        values.text,
        Scope.RUN_FILE,
        "A file to export the server token to. Earlier content is kept beside it",
    ),
    Variable(
        "kubeconfig",
        values.text,
        Scope.RUN_FILE,
        "Where the administrator's [kubeconfig](operations.md#the-administrators-kubeconfig) is written, or merged in",
        if_unset="`~/.kube/CLUSTER_NAME.kubeconfig`",
    ),
    Variable(
        "kubeconfig_user",
        parsers.subject,
        Scope.RUN,
        "With it, the playbook `kubeconfig` writes [one for a person](operations.md#kubeconfigs-for-people)",
    ),
    Variable("kubeconfig_groups", values.list_of(parsers.subject), Scope.RUN, "That person's groups"),
    Variable("kubeconfig_ttl", parsers.short_life, Scope.RUN, "How long that kubeconfig works", default="8h"),
    Variable(
        "server_ca",
        parsers.pem,
        Scope.CLUSTER,
        "[Your own CA](rotation.md#an-organisations-own-cas) for serving certificates",
        if_unset="generated",
        secrecy=Secrecy.SECRET,
    ),
    Variable(
        "client_ca",
        parsers.pem,
        Scope.CLUSTER,
        "[Your own CA](rotation.md#an-organisations-own-cas) for client certificates",
        if_unset="generated",
        secrecy=Secrecy.SECRET,
    ),
    Variable(
        "front_proxy_ca",
        parsers.pem,
        Scope.CLUSTER,
        "[Your own CA](rotation.md#an-organisations-own-cas) for the front proxy",
        if_unset="generated",
        secrecy=Secrecy.SECRET,
    ),
    Variable(
        "etcd_ca",
        parsers.pem,
        Scope.CLUSTER,
        "[Your own CA](rotation.md#an-organisations-own-cas) for etcd",
        if_unset="generated",
        secrecy=Secrecy.SECRET,
    ),
    Variable("ca_passphrase", str, Scope.CLUSTER, "Opens the keys of those CAs", secrecy=Secrecy.SECRET),
    Variable("s3_access_key", values.text, Scope.NODE, "Needed with `keel_s3_url`", secrecy=Secrecy.SECRET),
    Variable("s3_secret_key", values.text, Scope.NODE, "Needed with `keel_s3_url`", secrecy=Secrecy.SECRET),
)

_OPERATIONS = (
    Variable(
        "confirm",
        values.text,
        Scope.RUN,
        "Must be the cluster's name for `adopt`, `remove_node`, `restore` and `reset`. "
        "With it, `site` removes the [settings that are no longer given](operations.md#changing-settings). "
        "For `reset`, which also deletes a host's automatic snapshots, each host may have its own",
    ),
    Variable("nodes", values.list_of(values.text), Scope.RUN, "The nodes to remove, by inventory or node name"),
    Variable(
        "drain_timeout",
        values.duration,
        Scope.NODE,
        "For each node, in `remove_node`, `reboot`, `maintain` and `upgrade`. Each may have its own",
        default="5m",
    ),
    Variable(
        "drain_discard",
        values.boolean,
        Scope.NODE,
        "Whether a [drain](operations.md#drains) of the node may lose `emptyDir` data and pods without a controller",
        default="false",
    ),
    Variable(
        "health_timeout",
        values.duration,
        Scope.NODE,
        "How long a node's services may take to be healthy, and the node to work at the end of `site`",
        default="2m",
    ),
    Variable(
        "join_token_action",
        values.one_of("create", "list", "revoke"),
        Scope.RUN,
        "`create`, `list` or `revoke`",
        default="create",
    ),
    Variable("join_token_dest", values.text, Scope.RUN_FILE, "The file for a new token"),
    Variable("join_token_role", values.one_of("agent", "server"), Scope.RUN, "`agent` or `server`", default="agent"),
    Variable("join_token_ttl", parsers.duration_or_never, Scope.RUN, "A duration, or `never`", default="24h"),
    Variable("join_token_id", values.text, Scope.RUN, "The token to revoke"),
    Variable(
        "rotation_id",
        values.text,
        Scope.RUN,
        "Names a rotation, so that a finished one is not repeated",
        if_unset="the time",
    ),
    Variable(
        "rotation_parts",
        values.list_of(parsers.rotation_part),
        Scope.RUN,
        "Any of `server`, `client`, `front_proxy`, `etcd` and `service_account`",
        default=",".join(parsers.ROTATION_PARTS),
        if_unset="all five",
    ),
    Variable(
        "rotation_until",
        values.one_of("stage", "trust", "sign", "retire"),
        Scope.RUN,
        "Hold after `stage`, `trust` or `sign`",
        default="retire",
    ),
    Variable("rotation_rollback", values.boolean, Scope.RUN, "Go back to the old keys", default="false"),
    Variable("rotation_skip", values.list_of(values.text), Scope.RUN, "Agents, by node name, not to wait for"),
    Variable(
        "snapshot_action",
        values.one_of("create", "list"),
        Scope.RUN,
        "`create`, or `list` what is on the hosts and in S3",
        default="create",
    ),
    Variable(
        "diagnose_dest",
        values.text,
        Scope.RUN_FILE,
        "A file or directory for the archive of `diagnose`",
        if_unset="the working directory",
    ),
    Variable("snapshot_dest", values.text, Scope.RUN_FILE, "A file or directory to fetch a snapshot to"),
    Variable(
        "snapshot", values.text, Scope.RUN_FILE, "What to restore: a path, an `s3://` URL, `latest` or `survivor`"
    ),
    Variable(
        "adopt_until",
        values.one_of(*parsers.ADOPTION_PHASES),
        Scope.RUN,
        "Hold after `inspect`, `record`, `servers` or `nodes`",
        default="finish",
    ),
    Variable("adopt_rollback", values.boolean, Scope.RUN, "Give the cluster back to kubeadm", default="false"),
    Variable("upgrade_batch", values.count, Scope.RUN, "How many kubelets are upgraded at once", default="1"),
    Variable(
        "maintenance_tasks",
        values.text,
        Scope.RUN_FILE,
        "The file of tasks that [`maintain`](operations.md#maintenance) runs on each node",
    ),
    Variable("maintenance_batch", values.count, Scope.RUN, "How many agents are maintained at once", default="1"),
    Variable(
        "uninstall",
        values.boolean,
        Scope.RUN,
        "Whether a host that is made blank also [loses what was installed](operations.md#resetting)",
        default="false",
    ),
)

SECTIONS = {"Groups": _GROUPS, "The cluster": _CLUSTER, "Nodes": _NODES, "Secrets": _SECRETS, "Operations": _OPERATIONS}
VARIABLES = {variable.name: variable for section in SECTIONS.values() for variable in section}


def default(name: str) -> Any:
    """Returns the default as `variables.normalise` would, such as seconds for a duration, or None."""
    return VARIABLES[name].default_value


def names(*scopes: Scope, secrecy: Secrecy = Secrecy.PLAIN) -> tuple[str, ...]:
    return tuple(name for name, each in VARIABLES.items() if each.scope in scopes and each.secrecy is secrecy)
