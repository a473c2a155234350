"""Add to a dry run what the records to come would change on this node."""

from __future__ import annotations

from dataclasses import replace

from ..._core import formats
from ..._core.components import upcoming
from ..._core.components.upcoming import Upcoming
from ..._core.outcome import Outcome
from ..._core.pki import node_certificates
from ..._host.store.node_files import NodeState
from .. import fetching
from ..node.node_request import NodeRequest
from . import enrolment


def run(request: NodeRequest, own: NodeState, outcome: Outcome) -> Outcome:
    asked = formats.build(Upcoming, request.rehearsal, "The rehearsal")
    view = fetching.fetch(own, fetching.join_client(own, request.all_urls), own.tokens).answer
    held, told = node_certificates.kept(own.node, view.record, own.files), set(map(str, outcome.changes))
    coming = upcoming.changes(enrolment.node_spec(own.node, own.config, view), held, asked)
    return replace(outcome, changes=(*outcome.changes, *(each for each in coming if str(each) not in told)))
