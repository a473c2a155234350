"""A host that ceases to be a server loses the cluster's keys, and none of its manual snapshots."""

import copy
from pathlib import Path

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps import executor
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.node import server_remains
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.restore import snapshot
from fakes import cluster as clusters
from fakes import playbooks
from fakes.disk import Directory

SIGNING = ("-signer.key", "service-account.key")
ADOPTED = f"{layout.ASIDE}/adoption-20260101T000000Z-abcd/etc/kubernetes"


def take(cluster, name):
    return cluster[name].module("snapshot").values["path"]


def on(machine, state, **arguments):
    return machine.module("snapshot_move", state=state, **arguments).values


def move(giver, keeper, damage=b""):
    """As the role does it."""
    for name in on(giver, "listed")["snapshots"]:
        offered, receipt = on(giver, "offered", snapshot=name, transit="/tmp"), {}
        keeper.disk.put("/tmp/arrived", giver.disk.node(offered["handover"]).data + damage)
        giver.disk.drop(offered["handover"])
        try:
            receipt = on(keeper, "received", offer=offered["offer"], transit="/tmp/arrived")
        finally:
            on(giver, "released", offer=offered["offer"], sha256=receipt.get("sha256", ""))


def server_files(cluster, name):
    """Those with a CA's key, the token or the sealed record, and etcd's data in any form."""
    server, disk = cluster.state("s2").files, cluster[name].disk
    secrets = [clusters.TOKEN, *(text.splitlines()[2] for path, text in server.items() if path.endswith(SIGNING))]
    assert len(secrets) > 3
    paths = [path for root in ("/etc", "/var") for path in disk.glob(root, "**/*") if not disk.is_directory(path)]
    return [
        str(path)
        for path in paths
        if "member" in path.parts or path.suffix in (".db", ".sealed") or any(map(disk.read(path).count, secrets))
    ]


def with_a_past(cluster):
    cluster.run().rotate(parts=["encryption"])
    with cluster.world.running(cluster["s1"]):
        snapshot.run_scheduled(cluster["s1"].host, cluster.state("s1"))
    cluster["s1"].disk.put(f"{ADOPTED}/pki/ca.key", clusters.TOKEN)
    cluster["s1"].disk.put("/etc/kubernetes/admin.conf", "# kubekeel keeps this up to date for the static pods: vip\n")
    cluster.inventory["s1"] = "agent"


def demoted_by_the_release(cluster, monkeypatch):
    with_a_past(cluster)
    with monkeypatch.context() as patch:
        patch.setattr(server_remains, "delete", lambda *_: executor.nothing())
        cluster.run().site()
    assert server_files(cluster, "s1")


def test_a_server_that_becomes_an_agent_keeps_only_its_manual_snapshot_until_that_moves(cluster):
    path = take(cluster, "s1")
    with_a_past(cluster)
    before, joined = cluster["s1"].disk.node(path), []
    cluster.after_task = lambda module, _: module == "snapshot_move" and joined.append(server_files(cluster, "s1"))
    cluster.run().site()
    assert joined[0] == [path]
    assert not cluster["s1"].disk.exists("/etc/kubernetes/admin.conf")
    after = cluster["s2"].disk.node(path)
    assert (after.data, after.modified, after.mode) == (before.data, int(before.modified), 0o600)
    assert server_files(cluster, "s1") == cluster["s1"].disk.glob(layout.SNAPSHOTS, "*") == []


def test_a_token_that_is_kept_for_snapshots_moves_with_them(cluster):
    path = f"{layout.SNAPSHOTS}/prod_s1_token_0123_{cluster.record.cluster_id[:8]}.keys"
    cluster["s1"].disk.put(path, "earlier")
    move(cluster["s1"], cluster["s2"])
    assert [cluster[name].disk.read(path) for name in ("s1", "s2")] == ["", "earlier"]


@pytest.mark.parametrize(
    ("token", "is_exported", "is_kept"), [(None, False, True), (None, True, False), (clusters.TOKEN, False, False)]
)
def test_a_snapshot_that_outlives_its_cluster_can_be_restored(token, is_exported, is_kept):
    cluster = clusters.running(clusters.SINGLE, token=token).forget_export()
    path, secret, machine = take(cluster, "s1"), cluster.state("s1").tokens[0], cluster["s1"]
    if is_exported:
        cluster.run().snapshot()
    names = on(machine, "staying")["snapshots"]
    cluster.run().reset()
    kept = [machine.disk.read(f"{layout.SNAPSHOTS}/{name}") for name in names if name.endswith(".keys")]
    assert (kept, machine.disk.exists(path)) == ([f"{secret}\n"] * is_kept, True)
    cluster.run(token=secret).restore("latest")
    assert cluster.ready_nodes() == {"s1", "a1"}


def test_an_agent_that_the_release_has_demoted_loses_them_in_the_next_run(cluster, monkeypatch):
    demoted_by_the_release(cluster, monkeypatch)
    told = cluster.run(check_mode=True).site().changes["s1"]
    assert cluster.run().site().changes["s1"] == told != []
    assert server_files(cluster, "s1") == []
    assert not any(cluster.run().site().changes.values())


def test_a_deletion_that_is_killed_is_finished_by_the_next_run(cluster, monkeypatch):
    demoted_by_the_release(cluster, monkeypatch)
    cluster["s1"].disk.put(f"{ADOPTED}/super-admin.conf", clusters.TOKEN)
    before = cluster["s1"].disk.root
    for write in range(1, 400, 5):
        cluster["s1"].disk.root = copy.deepcopy(before)
        if not playbooks.killed_at(cluster.run(), lambda run: run.task("s1", "join"), write):
            break
        cluster["s1"].module("join")
        assert server_files(cluster, "s1") == [], write
    assert write > 8


def test_what_may_be_the_clusters_last_copy_stays_while_no_server_answers(cluster, monkeypatch):
    demoted_by_the_release(cluster, monkeypatch)
    before = server_files(cluster, "s1")
    cluster["s1"].cut()
    assert "last copy" in cluster["s1"].module("join").warnings[0]
    assert server_files(cluster, "s1") == before


def test_an_agents_own_past_stays(cluster):
    cluster["a1"].disk.put(f"{ADOPTED}/kubelet.conf", "its own")
    cluster.run().rotate(parts=["encryption"])
    assert cluster.run().site().changes["a1"] == []
    assert cluster["a1"].disk.read(f"{ADOPTED}/kubelet.conf") == "its own"


def test_a_server_that_is_an_agent_of_the_restored_cluster_loses_them(cluster):
    saved = cluster.run().snapshot()
    cluster.inventory["s1"] = "agent"
    cluster.run().restore(saved)
    move(cluster["s1"], cluster["s2"])
    assert server_files(cluster, "s1") == []


def test_a_reset_keeps_manual_snapshots_which_move_when_the_host_is_an_agent_of_another_cluster(cluster):
    paths = [take(cluster, "s1"), take(cluster, "s3")]
    move(cluster["s3"], cluster["s1"])
    with_a_past(cluster)
    done = cluster["s1"].module("reset", confirm="prod")
    assert server_files(cluster, "s1") == done.values["kept_snapshots"] == paths
    assert done.warnings == ()
    cluster.run().reset()
    cluster.run().site()
    move(cluster["s1"], cluster["s2"])
    assert server_files(cluster, "s1") == []
    assert all(map(cluster["s2"].disk.exists, paths))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("damage", "The copy is truncated or damaged"),
        ("full", "cannot take it"),
        ("name", "another file"),
        ("agent", "is an agent"),
    ],
)
def test_a_move_that_fails_loses_nothing(cluster, fault, message):
    path, keeper = take(cluster, "s1"), cluster["a1" if fault == "agent" else "s2"]
    keeper.disk.put(layout.SNAPSHOTS, Directory())
    if fault == "name":
        keeper.disk.put(path, "another")
    keeper.disk.full, before = fault == "full", keeper.disk.read_tree(layout.SNAPSHOTS)
    with pytest.raises(KeelError, match=message):
        move(cluster["s1"], keeper, b"!" if fault == "damage" else b"")
    assert cluster["s1"].disk.glob(layout.SNAPSHOTS, "*") == [Path(path)]
    assert keeper.disk.read_tree(layout.SNAPSHOTS) == before


def test_a_directory_that_two_servers_share_is_not_taken_for_a_copy(cluster):
    path = take(cluster, "s1")
    cluster["s2"].disk.put(layout.SNAPSHOTS, cluster["s1"].disk.node(layout.SNAPSHOTS))
    move(cluster["s1"], cluster["s2"])
    assert cluster["s2"].disk.glob(layout.SNAPSHOTS, "*") == [Path(path)]


@pytest.mark.parametrize("name", ["../node.json", "../other.db", "missing.db"])
def test_only_a_listed_snapshot_is_offered(cluster, name):
    with pytest.raises(KeelError, match="Give one that is listed"):
        on(cluster["s1"], "offered", snapshot=name)
