"""The standby join client: retries until the host is in, or until another writer has given it an identity."""

from __future__ import annotations

import logging
import os
import time

from .._core import formats, layout
from .._core.errors import KeelError
from .._core.inputs import join_file
from .._core.model import state
from .._core.model.state import Prepared
from .._host.linux import files
from .._host.store import node_files
from .._steps.join import join
from .._steps.node import standby
from .._steps.node.node_request import NodeRequest

_LOG = logging.getLogger(__name__)
_PAUSE_SECONDS = 5


def _request() -> NodeRequest:
    """Read for each attempt, so that a corrected file needs no restart."""
    with open(layout.JOIN_FILE, encoding="utf-8", errors="replace") as stream:
        os.fchmod(stream.fileno(), 0o600)
        wanted = join_file.parse(stream.read(join_file.MAX_SIZE + 1))
    prepared = formats.loads(Prepared, files.read(layout.PREPARED) or formats.dumps(Prepared()), layout.PREPARED)
    return NodeRequest({**prepared.settings, **wanted.given}, wanted.roles, token=wanted.token, origin=state.STANDBY)


def _attempt() -> None:
    with files.node_lock():
        own = node_files.load()
        if own is None or (own.identity.origin == state.STANDBY and not own.identity.complete):
            values = join.locked(_request()).values
            _LOG.info("Joined the cluster %s as %s", values["cluster_name"], values["node_name"])
            # The node password does its work from here on.
            files.remove(layout.JOIN_FILE)
        standby.retire(from_within=True)


def main() -> None:
    while os.path.exists(layout.JOIN_FILE):
        try:
            _attempt()
            return
        except KeelError as error:
            _LOG.warning("Not joined yet: %s", error)
        time.sleep(_PAUSE_SECONDS)
