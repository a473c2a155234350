"""What a stopped kube-proxy leaves in nftables."""

from __future__ import annotations

import re

from . import commands

_TABLE = ("ip", "kube-proxy")


def drop_emptied_chains() -> None:
    """kube-proxy empties a lost endpoint's chain and deletes it later.

    If it is restarted in between and the endpoint returns, 1.34 takes the empty chain for a finished one, and the
    endpoint gets no traffic. That befalls an API server's own endpoint when it restarts just before kube-proxy.
    """
    rules = commands.attempt("nft", "list", "table", *_TABLE).stdout
    for chain in re.findall(r"chain (endpoint-\S+) \{\s*\}", rules):
        commands.attempt("nft", "delete", "chain", *_TABLE, chain)
