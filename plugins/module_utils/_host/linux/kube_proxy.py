from __future__ import annotations

import re
from collections.abc import Collection

from ..._core import layout
from ..remote import web
from . import commands, nft

_TABLES = {4: ("ip", "kube-proxy"), 6: ("ip6", "kube-proxy")}


def drop_emptied_chains() -> None:
    """kube-proxy empties a lost endpoint's chain and deletes it later.

    If it is restarted in between and the endpoint returns, 1.34 takes the empty chain for a finished one, and the
    endpoint gets no traffic. That befalls an API server's own endpoint when it restarts just before kube-proxy.
    """
    for table in _TABLES.values():
        objects = nft.listing("table", *table)
        filled = {rule["chain"] for rule in nft.of_kind("rule", objects)}
        for chain in (each["name"] for each in nft.of_kind("chain", objects)):
            if chain.startswith("endpoint-") and chain not in filled:
                commands.attempt("nft", "delete", "chain", *table, chain)


def _has_rules(family: int) -> bool:
    return {"jump": {"target": "services"}} in nft.statements("chain", *_TABLES[family], "nat-prerouting")


def _has_written_rules(family: int) -> bool:
    """Only nftables mode counts, since in iptables mode kube-proxy notices a flush itself."""
    url = f"http://{layout.LOOPBACK}:{layout.PROXY_METRICS_PORT}"
    if web.text_at(f"{url}/proxyMode") != "nftables":
        return False
    synced = rf'^kubeproxy_sync_proxy_rules_last_timestamp_seconds(\{{ip_family="IPv{family}"\}})? [1-9]'
    return bool(re.search(synced, web.text_at(f"{url}/metrics"), re.MULTILINE))


def has_lost_its_rules(families: Collection[int]) -> bool:
    """kube-proxy rewrites its rules only when a Service changes. Its first write may come between the looks."""
    return any(not _has_rules(each) and _has_written_rules(each) and not _has_rules(each) for each in families)
