from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from .carrier import Carrier

_MODES = ("iptables", "ipvs", "nftables")
_FLAGS = {
    "bindAddressHardFail": "bind-address-hard-fail",
    "clientConnection.burst": "kube-api-burst",
    "clientConnection.contentType": "kube-api-content-type",
    "clientConnection.qps": "kube-api-qps",
    "clusterCIDR": "cluster-cidr",
    "configSyncPeriod": "config-sync-period",
    "conntrack.maxPerCore": "conntrack-max-per-core",
    "conntrack.min": "conntrack-min",
    "conntrack.tcpBeLiberal": "conntrack-tcp-be-liberal",
    "conntrack.tcpCloseWaitTimeout": "conntrack-tcp-timeout-close-wait",
    "conntrack.tcpEstablishedTimeout": "conntrack-tcp-timeout-established",
    "conntrack.udpStreamTimeout": "conntrack-udp-timeout-stream",
    "conntrack.udpTimeout": "conntrack-udp-timeout",
    "detectLocal.bridgeInterface": "pod-bridge-interface",
    "detectLocal.interfaceNamePrefix": "pod-interface-name-prefix",
    "detectLocalMode": "detect-local-mode",
    "enableProfiling": "profiling",
    "featureGates": "feature-gates",
    "healthzBindAddress": "healthz-bind-address",
    "iptables.localhostNodePorts": "iptables-localhost-nodeports",
    "ipvs.excludeCIDRs": "ipvs-exclude-cidrs",
    "ipvs.minSyncPeriod": "ipvs-min-sync-period",
    "ipvs.scheduler": "ipvs-scheduler",
    "ipvs.strictARP": "ipvs-strict-arp",
    "ipvs.syncPeriod": "ipvs-sync-period",
    "ipvs.tcpFinTimeout": "ipvs-tcpfin-timeout",
    "ipvs.tcpTimeout": "ipvs-tcp-timeout",
    "ipvs.udpTimeout": "ipvs-udp-timeout",
    "logging.format": "logging-format",
    "logging.verbosity": "v",
    "metricsBindAddress": "metrics-bind-address",
    "nodePortAddresses": "nodeport-addresses",
    "oomScoreAdj": "oom-score-adj",
    "showHiddenMetricsForVersion": "show-hidden-metrics-for-version",
    # The mode nftables takes the flags of iptables.
    **{
        f"{mode}.{setting}": flag
        for mode in ("iptables", "nftables")
        for setting, flag in {
            "masqueradeAll": "masquerade-all",
            "masqueradeBit": "iptables-masquerade-bit",
            "minSyncPeriod": "iptables-min-sync-period",
            "syncPeriod": "iptables-sync-period",
        }.items()
    },
}
_OURS = ("apiVersion", "kind", "mode", "bindAddress", "hostnameOverride", "clientConnection.kubeconfig", "winkernel")
# For these settings zero is a value, and null means the default.
_MAY_BE_ZERO = ("maxPerCore", ".min", "WaitTimeout", "EstablishedTimeout", "NodePorts", "oomScoreAdj", "masqueradeBit")


def _settings(config: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in config.items():
        path = prefix + name
        if path in _OURS or value in (None, "", [], {}):
            continue
        if isinstance(value, dict) and path not in _FLAGS:
            yield from _settings(value, f"{path}.")
        elif value not in (0, "0", "0s") or path.endswith(_MAY_BE_ZERO):
            yield path, value


def _word(value: Any) -> str:
    if isinstance(value, dict):
        return ",".join(f"{name}={_word(item)}" for name, item in value.items())
    return ",".join(value) if isinstance(value, list) else str(value).lower() if isinstance(value, bool) else str(value)


def carry(carrier: Carrier, config: Mapping[str, Any]) -> None:
    mode = config.get("mode") or "iptables"
    flags = {
        "proxy-mode": mode,
        "cluster-cidr": "",
        **({"nodeport-addresses": "primary"} if mode == "nftables" else {}),
    }
    for path, value in _settings(config):
        section = path.partition(".")[0]
        # The mode ipvs masquerades as the section iptables says.
        if section in _MODES and section != mode and not (mode == "ipvs" and path.startswith("iptables.masq")):
            continue
        if path in _FLAGS:
            flags[_FLAGS[path]] = _word(value)
        else:
            carrier.notes.append(f"kube-proxy's {path} is dropped: it has no flag.")
    carrier.variables["kube_proxy_args"] = flags
