"""Which server takes the snapshots of a host that ceases to be one, and what the summary says of them."""

from dataclasses import replace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import formats
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import roles
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.state import Peer
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.survey import (
    InventoryHost,
    Membership,
    Survey,
)
from ansible_collections.kubekeel.cluster.plugins.plugin_utils import _snapshot_moves
from ansible_collections.kubekeel.cluster.plugins.plugin_utils._registered import EXCLUDED, PLAN, SURVEY, Registered


def server(name, kind="server", *, cluster_id="c1", serving=True, **fields):
    membership = Membership(cluster_id, "prod", Peer(name, "", roles.expand([kind])), serving=serving)
    survey = Survey(name, "", "", membership=membership, has_snapshots=True)
    return InventoryHost(name, roles.expand([kind]), survey=survey, **fields)


def run_of(operation, hosts, **registered):
    """As s1 sees it, which is the first of the hosts."""
    shared = {
        PLAN: {"id": 1, "operation": operation, "plan": {"given": {"nodes": ["s1", "s2"]}}},
        EXCLUDED: {"results": [{"host": formats.plain(host)} for host in hosts if not host.in_run]},
    }
    by_host = {host.name: {**shared, SURVEY: {"host": formats.plain(host)}} if host.in_run else {} for host in hosts}
    by_host["s1"].update(registered)
    return Registered({**by_host["s1"], "hostvars": by_host, "groups": {"all": list(by_host)}}, None)


S1, S2, S3 = server("s1"), server("s2"), server("s3")


@pytest.mark.parametrize(
    ("operation", "hosts", "keeper"),
    [
        ("reset", [S1, S2, S3], ""),
        ("reset", [S1, S2, server("s3", in_run=False)], "s3"),
        ("reset", [S1, server("s2", in_run=False, silence="timed out"), server("s3", in_run=False)], "s3"),
        ("reset", [S1, server("s2", in_run=False, cluster_id="c2")], ""),
        ("remove_node", [S1, S2, S3], "s3"),
        ("remove_node", [S1, server("s3", serving=False), server("s4")], "s4"),
        ("remove_node", [S1, server("a1", "agent"), server("c1", "control_plane"), server("e1", "etcd")], "e1"),
        ("site", [replace(S1, roles=(roles.WORKER,)), replace(S2, roles=(roles.WORKER,)), S3], "s3"),
        ("site", [replace(S1, roles=(roles.WORKER,)), InventoryHost("blank", roles.expand(["server"]))], "blank"),
    ],
)
def test_the_keeper_answers_and_is_still_a_server_after_the_run(operation, hosts, keeper):
    run = run_of(operation, hosts)
    assert "s1" in [host.name for host in _snapshot_moves.parting(run)]
    assert _snapshot_moves.keeper(run) == keeper


def test_the_summary_says_where_each_snapshot_is():
    receipts = {"a.db": {"sha256": "0"}, "b.db": {"is_shared": True}, "c.db": {"msg": "No room."}}
    registered = {
        "_node_snapshots": {"snapshots": [*receipts, "d.db"]},
        "_node_snapshots_offered": {"results": [{"node_snapshot": "d.db", "msg": "Unreadable."}]},
        "_node_snapshots_received": {
            "results": [{"node_offer": {"name": name}, **receipt} for name, receipt in receipts.items()]
        },
    }
    run = run_of("remove_node", [S1, S3], **registered)
    assert [
        line.rpartition("/")[2] for line in (*_snapshot_moves.whereabouts(run), *_snapshot_moves.failures(run))
    ] == [
        "a.db has moved from s1 to s3.",
        "b.db stays on s1, in a directory that s3 shares.",
        "c.db stays on s1, since its move to s3 failed. No room.",
        "d.db stays on s1, since its move to s3 failed. Unreadable.",
    ]
    alone = run_of("reset", [S1], _node_snapshots={"snapshots": ["a.db"]})
    assert "a.db stays on s1: no server" in _snapshot_moves.whereabouts(alone)[0]
    assert _snapshot_moves.failures(alone) == []
