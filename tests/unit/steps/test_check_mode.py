"""Check mode writes nothing, and tells what the real run then does."""

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from fakes.cluster import SINGLE, SPLIT, running


def checked(cluster, playbook, borrows=(), **settings):
    """`playbook` is given the run. It may copy the programs `borrows` into the task's own folder."""
    kinds, borrowed = [], [f"/tmp/{name}" for name in borrows]

    def note(kind):
        process = cluster.world.process
        if process.run is run and not (kind == "disk" and process.machine.disk.last_written in borrowed):
            kinds.append((kind, process.machine.disk.last_written))

    cluster.world.after_write = note
    run = cluster.run(check_mode=True, **settings)
    playbook(run)
    cluster.world.after_write = None
    assert kinds == []
    return run


def site(run):
    return run.site()


def restarts(run):
    return {(name, each) for name, changes in run.changes.items() for each in changes if each.startswith("restart")}


@pytest.mark.parametrize("hosts", [SINGLE, SPLIT])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"apiserver_args": {"v": "1"}},
        {"etcd_args": {"snapshot-count": "9000"}},
        {"kubelet_args": {"v": "1"}},
        {"tls_sans": "api.example.com"},
        {"kube_proxy": False},
        {"limit": ["a1"], "kube_proxy": False},
        {"limit": ["a1"], "kubelet_args": {"v": "1"}},
    ],
    ids=str,
)
def test_site_writes_restarts_and_warns_as_it_said(hosts, settings):
    cluster = running(hosts)
    told, done = checked(cluster, site, **settings), cluster.run(**settings).site()
    assert restarts(told) == restarts(done)
    assert {name for name in told.changes if told.changes[name]} == {
        name for name in done.changes if done.changes[name]
    }
    assert set(told.warnings) == set(done.warnings)
    assert any(done.changes.values()) == bool(settings)


def test_an_agent_alone_promises_no_cluster_wide_change(single):
    told = checked(single, site, limit=["a1"], tls_sans="api.example.com")
    assert told.changes == {"s1": ["create a join token"], "a1": []}
    assert "were not saved" in told.warnings[0]


def test_a_blank_host_starts_the_services_that_were_named(single):
    single.add("a2", "agent")
    told = [each for each in checked(single, site).changes["a2"] if each.startswith(("start", "join"))]
    done = [each for each in single.run().site().changes["a2"] if each.startswith(("start", "join"))]
    assert sorted(told) == sorted(done)
    assert f"start {units.service(units.KUBELET)}" in told


def test_founding_names_the_founder_and_leaves_the_hosts_blank(blank):
    assert "found the cluster as s1 (192.0.2.1)" in checked(blank, site).changes["s1"]
    assert not blank["s1"].disk.exists(layout.DATA)


@pytest.mark.parametrize("parts", [["etcd"], ["server", "client"], ["encryption"], ["token"]], ids=str)
def test_a_rotation_restarts_what_it_said(single, parts):
    def rotate(run):
        return run.rotate(parts=parts)

    told, done = checked(single, rotate, token=None), rotate(single.run(token=None))
    assert restarts(told) == restarts(done)
    assert [each for each in told.changes["s1"] if each.startswith("enter")] == [
        each for each in done.changes["s1"] if each.startswith("enter")
    ]


def test_a_removal_is_told_exactly(cluster):
    told = checked(cluster, lambda run: run.remove_node("s3"))
    assert told.changes == cluster.run().remove_node("s3").changes
    assert "remove s3 from the cluster" in told.changes["s1"]


def test_an_upgrade_restarts_what_it_said(single):
    versions = {"kubernetes_version": "1.34.3", "etcd_version": "3.5.30"}
    tried = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy")
    told = checked(single, lambda run: run.upgrade(), tried, **versions)
    assert restarts(told) == restarts(single.run(**versions).upgrade()) != set()


def test_a_restore_names_its_file_and_stops_nothing(cluster):
    snapshot = cluster.run().snapshot()
    told = checked(cluster, lambda run: run.restore(snapshot))
    assert "verify /a/file.db" in told.changes["s1"]
    assert all(f"stop {units.service(units.DATASTORE)}" in told.changes[name] for name in ("s1", "s2", "s3"))
