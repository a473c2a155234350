"""Which server takes the snapshots of a host that ceases to be one, and what the summary says of them."""

from dataclasses import replace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import roles
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.state import Peer
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.survey import (
    InventoryHost,
    Membership,
    Survey,
)
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules.planning import Plan
from ansible_collections.kubekeel.cluster.plugins.plugin_utils import _snapshot_moves
from ansible_collections.kubekeel.cluster.plugins.plugin_utils._run import Run
from ansible_collections.kubekeel.cluster.plugins.plugin_utils._run_state import PlanIds, Planned, Surveyed
from ansible_collections.kubekeel.cluster.plugins.plugin_utils._snapshot_moves import Held, Offered, Received
from fakes.playbooks import RunState


def server(name, kind="server", *, cluster_id="c1", serving=True, **fields):
    membership = Membership(cluster_id, "prod", Peer(name, "", roles.expand([kind])), serving=serving)
    survey = Survey(name, "", "", membership=membership, has_snapshots=True)
    return InventoryHost(name, roles.expand([kind]), survey=survey, **fields)


def run_of(operation, hosts, results=()):
    """Returns the run as s1 sees it. `results` are by their subject."""
    state, outside = RunState(), tuple(host for host in hosts if not host.in_run)
    state.put(Planned(operation, Plan(given={"nodes": ["s1", "s2"]}), outside), "1")
    state.put(PlanIds({host.name: 1 for host in hosts if host.in_run}))
    for host in hosts:
        state.put(Surveyed(host), host.name)
    for about, result in dict(results).items():
        state.put(result, about)
    return Run({"inventory_hostname": "s1"}, None, state)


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
    assert "".join(host.name for host in _snapshot_moves.keeper(run)) == keeper


def test_the_summary_says_where_each_snapshot_is():
    results = {
        "s1": Held(("a.db", "b.db", "c.db", "d.db")),
        "s1/a.db": Received(sha256="0"),
        "s1/b.db": Received(is_shared=True),
        "s1/c.db": Received(msg="No room."),
        "s1/d.db": Offered(msg="Unreadable."),
    }
    run = run_of("remove_node", [S1, S3], results)
    assert [
        line.rpartition("/")[2] for line in (*_snapshot_moves.whereabouts(run), *_snapshot_moves.failures(run))
    ] == [
        "a.db has moved from s1 to s3.",
        "b.db stays on s1, in a directory that s3 shares.",
        "c.db stays on s1, since its move to s3 failed. No room.",
        "d.db stays on s1, since its move to s3 failed. Unreadable.",
    ]
    alone = run_of("reset", [S1], {"s1": Held(("a.db",))})
    assert "a.db stays on s1: no server" in _snapshot_moves.whereabouts(alone)[0]
    assert _snapshot_moves.failures(alone) == []
