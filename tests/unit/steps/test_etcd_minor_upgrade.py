"""No undo, rerun or repair starts an etcd that is older than the cluster's version."""

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote import health
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.node import gate
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.restore import snapshot
from fakes import cluster as clusters
from fakes import etcd, systemd

OLD, NEW = "3.5.35", "3.6.16"
# It has the last turn.
LEADER = "s1"


def running(cluster):
    return [
        each.version for each in (each.service(units.DATASTORE) for each in cluster.world.machines.values()) if each
    ]


def upgrade_fails_on(cluster, name, monkeypatch, told):
    """The new etcd runs there, and does not pass its check."""
    real = health.is_healthy

    def is_healthy(host, unit):
        service = host is cluster[name].host and unit == units.DATASTORE and cluster[name].service(unit)
        return real(host, unit) and not (service and service.version == NEW)

    with monkeypatch.context() as patch, pytest.raises(KeelError, match=told):
        patch.setattr(health, "is_healthy", is_healthy)
        cluster.run(etcd_version=NEW).upgrade()
    cluster.world.sleep(5)


def test_a_member_goes_back_while_another_runs_the_old_version(monkeypatch):
    cluster = clusters.running(etcd_version=OLD)
    upgrade_fails_on(cluster, "s3", monkeypatch, "put back and runs again")
    assert (running(cluster), cluster.record.versions.etcd) == ([OLD, NEW, OLD], OLD)


@pytest.mark.parametrize(("hosts", "last"), [(clusters.STACKED, LEADER), (clusters.SINGLE, "s1")])
def test_the_last_member_stays_and_a_rerun_finishes(hosts, last, monkeypatch):
    cluster = clusters.running(hosts, etcd_version=OLD)
    upgrade_fails_on(cluster, last, monkeypatch, f"etcd stays at {NEW}.*\n.*raise keel_health_timeout")
    assert (set(running(cluster)), cluster[last].systemd.crashing) == ({NEW}, {})
    assert not cluster[last].disk.glob(layout.ASIDE, "*")
    cluster.settings["etcd_version"] = NEW
    cluster.run().upgrade()
    assert cluster.record.versions.etcd == NEW
    # A second one would name the old etcd, and hold the new one's data.
    assert len(cluster["s1"].disk.glob(layout.SNAPSHOTS, "*_upgrade_*.db")) == 1
    assert not any(cluster.run().site().changes.values())


def test_a_later_undo_takes_back_the_setting_and_not_etcd(monkeypatch):
    cluster = clusters.running(etcd_version=OLD)
    upgrade_fails_on(cluster, LEADER, monkeypatch, "etcd stays")
    with pytest.raises(KeelError, match=r"(?s)etcd stays.*put back and runs again"):
        cluster.run(scheduler_args=systemd.BAD_FLAG, limit=[LEADER]).site()
    assert (running(cluster), cluster[LEADER].systemd.crashing) == ([NEW] * 3, {})


@pytest.mark.parametrize(("has_started", "version"), [(True, NEW), (False, OLD)])
def test_the_data_decides_where_no_member_answers(has_started, version, monkeypatch):
    cluster = clusters.running(clusters.SINGLE, etcd_version=OLD)
    server, start, wait = cluster["s1"], etcd.start, gate.Gate.wait

    def is_new():
        return cluster.state("s1").config.versions.etcd == NEW

    def refuse(machine):
        if is_new() and not has_started:
            raise KeelError("exec format error")
        return start(machine)

    def crash(self, host, names):
        wait(self, host, names)
        if units.DATASTORE in names and is_new():
            server.systemd.act("stop", [units.service(units.DATASTORE)])
            raise gate.failure(host, units.DATASTORE, "does not stay up", gate.CrashError)

    monkeypatch.setattr(etcd, "start", refuse)
    monkeypatch.setattr(gate.Gate, "wait", crash)
    with pytest.raises(KeelError, match="does not stay up"):
        cluster.run(etcd_version=NEW).upgrade()
    cluster.world.sleep(5)
    assert running(cluster) == [version]


def test_the_record_has_the_new_etcd_once_every_member_has():
    cluster = clusters.running(etcd_version=OLD)
    cluster.run(etcd_version=NEW, limit=["s1", "s2"]).upgrade()
    assert cluster.record.versions.etcd == OLD
    cluster.run(etcd_version=NEW, limit=["s3"]).upgrade()
    assert cluster.record.versions.etcd == NEW


def test_a_snapshot_after_a_failed_last_gate_names_the_new_etcd(monkeypatch):
    cluster = clusters.running(etcd_version=OLD)
    upgrade_fails_on(cluster, LEADER, monkeypatch, "etcd stays")
    snapshot.run_scheduled(cluster["s2"].host, cluster.state("s2"))
    (path,) = cluster["s2"].disk.glob(layout.SNAPSHOTS, "*_scheduled_*.db")
    assert f"etcd{NEW}" in path.name
    assert cluster.run(etcd_version=NEW).upgrade() and not cluster.record.upgrade.is_under_way


def test_a_host_with_the_old_etcd_is_refused_and_the_way_out_works(monkeypatch):
    cluster = clusters.running(etcd_version=OLD)
    upgrade_fails_on(cluster, LEADER, monkeypatch, "etcd stays")
    cluster.add("s4", "server")
    with pytest.raises(KeelError, match=f"etcd {OLD} cannot run in this cluster.* to etcd 3.6. "):
        cluster.run(limit=["s4"]).site()
    cluster.settings["etcd_version"] = NEW
    cluster.run(limit=["s1", "s2", "s3", "a1"]).upgrade()
    cluster.run().site()
    assert running(cluster) == [NEW] * 4
