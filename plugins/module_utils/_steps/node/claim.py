"""Claim a server for one founder, so that two runs with a server in common never found two clusters."""

from __future__ import annotations

from ..._core import formats, layout
from ..._core.errors import KeelError
from ..._core.model.state import Claim
from ..._host.host import Host
from ..._host.linux import files
from ..._host.store import node_files
from .. import on_node
from ..executor import Step, change


def _holder(host: Host) -> str:
    text = host.disk.read(layout.CLAIM)
    return formats.loads(Claim, text, layout.CLAIM).founder if text else ""


def check(host: Host, founder: str) -> None:
    if (holder := _holder(host)) not in ("", founder):
        raise KeelError(
            f"Another run has claimed it for the founder {holder}, so {founder} founds nothing. Let that run finish "
            "and run again. If it was given up, run site with its inventory, or reset the blank hosts. "
            "On a host that has joined, reset deletes the data and the automatic snapshots."
        )


def _claim(host: Host, founder: str) -> Step:
    check(host, founder)
    if _holder(host):
        return
    node_state = node_files.load(host)
    if node_state is None:
        text = formats.dumps(Claim(founder))
        yield change("claim", f"this server for the founder {founder}", files.write, host.disk, layout.CLAIM, text)
    elif node_state.node.label != founder:
        raise KeelError(
            f"It has just joined the cluster {node_state.trust.name}, so nothing is founded. Run site again."
        )


def run(host: Host, founder: str) -> Step:
    return on_node.locked(host, _claim(host, founder))
