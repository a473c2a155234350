"""Predict what the records that a run is yet to write would change on this node."""

from __future__ import annotations

from typing import Any

from ..._core import formats
from ..._core.components import upcoming
from ..._core.components.upcoming import Upcoming
from ..._core.pki import node_certificates
from ..._host.host import Host
from ..._host.store import node_files
from .. import fetching
from ..executor import Step
from ..node import target


def expected(host: Host, urls: tuple[str, ...], described: dict[str, Any]) -> Step:
    records = formats.build(Upcoming, described, "The option rehearsal")
    node_state = node_files.require(host)
    view = fetching.fetch(host, node_state, urls, node_state.tokens).answer
    certificates = node_certificates.kept(node_state.node, view.record, node_state.files)
    yield from upcoming.changes(target.node_spec(host, node_state.node, node_state.config, view), certificates, records)
