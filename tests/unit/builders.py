"""Nodes, records and surveyed hosts for the tests."""

import functools
import time
from dataclasses import replace
from pathlib import Path

from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs import variables
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.record import PARTS, Key, Record
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.state import Peer, ServerList
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.survey import (
    Address,
    InventoryHost,
    Membership,
    Route,
    Survey,
)
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.pki import keygen

REPOSITORY = Path(__file__).resolve().parents[2]
NOW = int(time.time())
DAY = 86400
SERVER_TOKEN = "correct-horse-battery-staple"
PASSWORD = "0123456789abcdef" * 3

SERVER, AGENT = ("etcd", "control_plane", "worker"), ("worker",)
ETCD_ONLY, CONTROL_PLANE_ONLY = ("etcd",), ("control_plane",)
S1, S2, S3 = (Peer(f"s{n}", f"192.0.2.{n}", SERVER) for n in (1, 2, 3))
A1 = Peer("a1", "192.0.2.21", AGENT)
DIRECTORY = ServerList((S1, S2, S3))


@functools.cache
def real_record():
    return keygen.new_record({"cluster_name": "prod"}, {"token": keygen.token_key(SERVER_TOKEN)}, NOW)


def named_key(name):
    return Key(name, f"secret of {name}", f"<{name}>")


def paper_record():
    """Its keys are only names, which is all that the logic of a rotation looks at."""
    return Record("c1", "prod", 1, 1, {part: (named_key(f"{part}-0"),) for part in PARTS})


def host(name, number, roles=SERVER, *, inventory=None, survey=None, **fields):
    """A blank Debian host at 192.0.2.NUMBER, with the variables `inventory`."""
    given, problems = variables.from_host(inventory or {})
    seen = Survey(
        name,
        "debian 12",
        "x86_64",
        addresses=(Address(f"192.0.2.{number}", 24, "eth0"),),
        routes=(Route("0.0.0.0/0", "eth0", "192.0.2.254"), Route("192.0.2.0/24", "eth0")),
    )
    fields.setdefault("foreign", variables.foreign_in(inventory or {}))
    return InventoryHost(name, roles, given, tuple(problems), survey=replace(seen, **(survey or {})), **fields)


def joined(blank, **fields):
    node = Peer(blank.node_name, blank.survey.addresses[0].ip, blank.roles)
    seen = Membership("c1", "prod", node, "joined", complete=True, epoch=1, generation=1, serving=True)
    return replace(blank, survey=replace(blank.survey, membership=replace(seen, **fields)))


def silent(answering):
    return replace(answering, silence="timed out", survey=Survey("", "", ""))
