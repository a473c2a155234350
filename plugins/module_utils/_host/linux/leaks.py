"""Tries the enforcement of policies with the trial's sandbox, which is isolated like a pod that may reach nothing."""

from __future__ import annotations

import contextlib
import functools
import socket

from ..._core import ips, layout
from ..._core.model.stored_settings import ClusterSettings
from ..._core.network.addresses import TRIAL
from ..remote import datagrams
from . import netlink, rule_tables, sandboxes

_SECONDS = 0.03


def _reaches_host(netns: str, gateway: str) -> bool:
    family = datagrams.socket_family(gateway)
    with socket.socket(family, socket.SOCK_DGRAM) as here:
        here.bind((gateway, 0))
        here.settimeout(_SECONDS)

        def send() -> None:
            with contextlib.suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as there:
                there.sendto(b"trial", here.getsockname())

        sandboxes.within(netns, send)
        try:
            return bool(here.recv(16))
        except OSError:
            return False


def of_trial(sandbox: str, settings: ClusterSettings) -> str:
    """Returns what got through, if anything. The host's own firewall may drop a packet too, so ours must count it."""
    name, before = f"kubernetes.default.svc.{settings.cluster_domain}", rule_tables.dropped().get(TRIAL, 0)
    trials = {
        ip: found for ip, each in sandboxes.leases().items() if each == sandbox and (found := sandboxes.recorded(each))
    }
    gateways = [each.ip for each in netlink.addresses() if each.device == layout.BRIDGE_DEVICE]
    for address, holder in trials.items():
        gateway, dns = (ips.of_family(each, ips.family(address)) for each in (gateways, settings.dns_ips))
        if gateway and _reaches_host(holder.netns, gateway):
            return "reaches its node"
        is_answered = sandboxes.within(holder.netns, functools.partial(datagrams.resolves, dns, name, 53, _SECONDS))
        if is_answered:
            return "reaches the cluster's DNS"
    # Kubelet removes a sandbox that it does not know, at times before anything is sent.
    is_there = any(sandboxes.leases().get(ip) == each.sandbox for ip, each in trials.items())
    return "passes no rule that drops its packets" if is_there and rule_tables.dropped().get(TRIAL, 0) == before else ""
