"""Add to a dry run what the records to come would change on this node."""

from __future__ import annotations

from dataclasses import replace

from ..._core import formats
from ..._core.components import rehearsal
from ..._core.components.rehearsal import Rehearsal
from ..._core.outcome import Outcome
from ..._core.pki import credentials
from ..._host.store.disk import Disk
from .. import sourcing
from . import enrolment
from .node_request import NodeRequest


def run(request: NodeRequest, own: Disk, outcome: Outcome) -> Outcome:
    asked = formats.build(Rehearsal, request.rehearsal, "The rehearsal")
    view = sourcing.fetch(own, sourcing.join_client(own, request.all_urls), own.tokens).answer
    held, told = credentials.kept(own.node, view.record, own.files), set(map(str, outcome.changes))
    coming = rehearsal.changes(enrolment.blueprint(own.node, own.config, view), held, asked)
    return replace(outcome, changes=(*outcome.changes, *(each for each in coming if str(each) not in told)))
