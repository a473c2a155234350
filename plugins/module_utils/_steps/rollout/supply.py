"""A server hands out the files that it has installed for its own kubelet."""

from __future__ import annotations

import re

from ..._core import layout
from ..._core.errors import RefusedError
from ..._core.model import protocol
from ..._core.model.record import Record
from ..._core.model.rollout import File, Goal, Question, Reply
from ..._host.etcd.datastore import Datastore
from ..._host.host import Host
from ..._host.store import images, programs
from . import ledger

# Each piece is a request of its own, which bounds the server's memory and fits the time that a connection has.
PIECE = 2 << 20
_BINARY = re.compile(rf"{layout.PROGRAMS}/(kubernetes|containerd|runc)/v[0-9][\w.+-]*/\w[\w.-]*")
ARCHIVE = re.compile(rf"{layout.IMAGES}/[^./\0][^/\0]*")


def offer(host: Host, store: Datastore, record: Record, question: Question) -> Reply:
    rollout, found = ledger.read(store)[0], []
    if question.architecture == host.system.architecture():
        archives = images.holding(host, question.images) if question.images else []
        found = sorted(programs.whole(host.disk) & {*filter(_BINARY.fullmatch, question.paths), *archives})
    goal = rollout.goal if rollout.holds_for(record) else Goal(record.versions.kubernetes)
    files = {path: File(host.disk.info(path).size, programs.digest(host.disk, path)) for path in found}
    return Reply(goal, rollout.rules, files=files)


def piece(host: Host, question: Question) -> bytes:
    path = question.paths[0] if question.paths else ""
    if not ((_BINARY.fullmatch(path) or ARCHIVE.fullmatch(path)) and host.disk.exists(path)) or question.offset < 0:
        raise RefusedError(protocol.MALFORMED, "This server offers no such file.")
    with host.disk.open(path, "rb") as stream:
        stream.seek(min(question.offset, host.disk.info(path).size))
        return stream.read(PIECE)
