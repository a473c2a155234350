from __future__ import annotations

from collections.abc import Iterator

from ..model import roles
from ..model.settings import ClusterSettings
from ..model.survey import InventoryHost, Obstacle

CNI_CONFIG, DEVICE, UDP_PORT, LOCAL_RESOLVER = "cni_config", "device", "udp_port", "local_resolver"
RIVAL_UNIT, ETCD_UNIT, OLD_PODS, OLD_POLICY = "rival_unit", "etcd_unit", "old_pods", "old_policy"
NO_MEMORY_CGROUP, NO_MODULE, NO_EXEC, DROP_IN = "no_memory_cgroup", "no_module", "no_exec", "drop_in"
IPV6_OFF, UFW_WITHOUT_IPV6 = "ipv6_off", "ufw_without_ipv6"

_STARTS_AT_BOOT = "{0} is enabled, and would start beside our services at the next boot. Run `systemctl disable {0}`."
_MESSAGES = {
    CNI_CONFIG: "{} is of another pod network, which containerd would use. Move it out of that directory.",
    DEVICE: "The device {} is of another pod network, whose rules may be left too. Reboot the host, which clears both.",
    UDP_PORT: "Port {}/udp is taken. Stop what has it, or set {variable}.",
    LOCAL_RESOLVER: (
        "Its name server is {}, which pods cannot reach. Set keel_dns_servers to addresses that they can, "
        "or to none if they need no outside names."
    ),
    RIVAL_UNIT: _STARTS_AT_BOOT,
    ETCD_UNIT: _STARTS_AT_BOOT,
    OLD_PODS: "{} holds an earlier cluster's pods, whose volumes kubelet would delete. Move that directory away.",
    OLD_POLICY: "{} is of an earlier kubelet's static policy, with which ours would not start. Move it away.",
    NO_MEMORY_CGROUP: "Its kernel has the memory controller off. Boot it with cgroup_enable=memory.",
    NO_MODULE: "Its running kernel lacks the module {}. Install that kernel's modules, or reboot after an update.",
    NO_EXEC: "{} is mounted noexec, and our programs go there. Mount it with exec.",
    DROP_IN: "{}",
    IPV6_OFF: "IPv6 is turned off on it, by {}, and the cluster has IPv6 ranges. Turn it on.",
    UFW_WITHOUT_IPV6: "Its ufw drops all of IPv6. Set IPV6=yes in /etc/default/ufw, and run `ufw reload`.",
}


def _ports(shared: ClusterSettings) -> dict[str, str]:
    wireguard = {str(shared.wireguard_port): "keel_wireguard_port"} if shared.pod_encryption else {}
    return {**wireguard, str(shared.vxlan_port): "keel_vxlan_port"}


def _applies(obstacle: Obstacle, host: InventoryHost, shared: ClusterSettings) -> bool:
    pods, given = roles.runs_pods(host.roles), host.given
    builtin, kubelet = (
        pods and shared.cni == "builtin",
        [*given.get("kubelet_config", {}), *given.get("kubelet_args", {})],
    )
    return {
        CNI_CONFIG: builtin,
        DEVICE: builtin,
        UDP_PORT: builtin and obstacle.detail in _ports(shared),
        LOCAL_RESOLVER: pods and not given.get("dns_servers") and not {"resolvConf", "resolv-conf"} & set(kubelet),
        ETCD_UNIT: roles.ETCD in host.roles,
        OLD_POLICY: pods and not any(name.endswith(("ManagerPolicy", "manager-policy")) for name in kubelet),
        NO_MODULE: builtin or (pods and obstacle.detail != "vxlan"),
        NO_EXEC: True,
        **dict.fromkeys((IPV6_OFF, UFW_WITHOUT_IPV6), 6 in shared.families and (pods or shared.families[0] == 6)),
    }.get(obstacle.kind, pods)


def problems(host: InventoryHost, shared: ClusterSettings) -> Iterator[str]:
    for obstacle in host.survey.obstacles:
        if _applies(obstacle, host, shared):
            yield _MESSAGES[obstacle.kind].format(obstacle.detail, variable=_ports(shared).get(obstacle.detail))
