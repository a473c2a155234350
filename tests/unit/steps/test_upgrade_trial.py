"""An upgrade's trial, what works during it, and its way back."""

import re

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import formats, layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import state
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux import files
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote import health
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.store import revisions
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.node import retention
from fakes import cluster as clusters
from fakes import kube, systemd
from fakes.playbooks import killed_at
from test_rollout import from_image, join

OLD, PATCH, NEW = "1.33.4", "1.33.9", "1.34.3"
BEFORE, TRIAL, AFTER = {(OLD, 33)}, {(NEW, 33)}, {(NEW, 34)}


def control_planes(cluster):
    names = (units.APISERVER, "controller-manager", "scheduler")
    running = (machine.service(name) for machine in cluster.world.machines.values() for name in names)
    return {(each.version, kube.runs_as(each)) for each in running if each}


def versions_of(cluster, unit=units.KUBELET):
    return {each.version for each in (machine.service(unit) for machine in cluster.world.machines.values()) if each}


def changed(run):
    return [change for changes in run.changes.values() for change in changes]


def hold(cluster, **more):
    return cluster.run(**{"kubernetes_version": NEW, "upgrade_until": "trial", **more}).upgrade()


def roll_back(cluster, **more):
    return cluster.run(upgrade_rollback=True, **more).upgrade()


def api_starts(monkeypatch):
    started, start = [], systemd.FakeSystemd._start

    def noting(self, unit):
        started.extend([self._machine.name] if unit == units.service(units.APISERVER) else [])
        start(self, unit)

    monkeypatch.setattr(systemd.FakeSystemd, "_start", noting)
    return started


def is_unhealthy(monkeypatch, machine, unit, when):
    real = health.is_healthy

    def is_healthy(host, name):
        service = host is machine.host and name == unit and machine.service(unit)
        return real(host, name) and not (service and when(service))

    monkeypatch.setattr(health, "is_healthy", is_healthy)


@pytest.mark.parametrize("hosts", [clusters.STACKED, clusters.SINGLE, clusters.SPLIT])
def test_a_trial_holds_and_goes_back_with_every_write(hosts):
    cluster = clusters.running(hosts, etcd_version="3.5.35")
    assert "keel_upgrade_rollback=true" in hold(cluster, etcd_version="3.6.16").said
    assert (control_planes(cluster), versions_of(cluster), versions_of(cluster, "etcd")) == (TRIAL, {OLD}, {"3.5.35"})
    assert not changed(hold(cluster, etcd_version="3.6.16"))
    written = cluster.create("Secret", "in-trial")
    assert f"set keel_kubernetes_version={OLD} and keel_etcd_version=3.5.35" in roll_back(cluster).said
    assert control_planes(cluster) == BEFORE
    assert cluster.api.get(written)
    assert not changed(roll_back(cluster)) + changed(cluster.run().site())


def test_each_api_server_restarts_twice_and_etcds_leader_last(cluster, monkeypatch):
    started = api_starts(monkeypatch)
    cluster.run(kubernetes_version=NEW, etcd_version="3.5.30").upgrade()
    assert started == ["s2", "s3", "s1"] * 2
    assert (control_planes(cluster), versions_of(cluster), versions_of(cluster, "etcd")) == (AFTER, {NEW}, {"3.5.30"})
    assert not list(cluster.api.items("/api/v1/namespaces/kube-system/pods", fieldSelector="spec.nodeName"))


def test_past_the_trial_the_refusal_names_a_snapshot_that_restores(cluster):
    hold(cluster)
    cluster.world.sleep(5)
    written = cluster.create("Secret", "in-trial")
    cluster.run(kubernetes_version=None).upgrade()
    with pytest.raises(KeelError, match="Only the snapshot") as refusal:
        roll_back(cluster)
    cluster.run().restore(re.search(r"snapshot (\S+) on s1", str(refusal.value))[1])
    assert (control_planes(cluster), versions_of(cluster)) == (BEFORE, {OLD})
    assert cluster.api.get(written)
    assert not cluster.run().status()["notices"]


def test_a_finished_patch_upgrade_goes_back_kubelets_first(cluster, monkeypatch):
    image = cluster.record.settings.coredns_image
    cluster.run(kubernetes_version=PATCH, etcd_version="3.5.30", coredns_image="example.com/coredns:2").upgrade()
    ahead, started = [], api_starts(monkeypatch)
    cluster.after_task = lambda *_: ahead.extend(versions_of(cluster) - {OLD} if started else ())
    roll_back(cluster, kubernetes_version=PATCH)
    assert (control_planes(cluster), versions_of(cluster), versions_of(cluster, "etcd")) == (BEFORE, {OLD}, {"3.5.26"})
    assert (ahead, started, cluster.record.settings.coredns_image) == ([], ["s2", "s3", "s1"], image)
    assert not changed(roll_back(cluster)) + changed(cluster.run().site())


def test_the_origins_binaries_outlast_the_retention(cluster):
    cluster.run(kubernetes_version="1.33.6").play("prepare")
    cluster.run(kubernetes_version=PATCH).upgrade()
    assert not [path for path in retention.expired(cluster["a1"].host, cluster.state("a1")) if OLD in path.name]


def test_site_and_status_leave_a_trial_as_it_is(cluster):
    hold(cluster, containerd_version="2.2.7")
    for version in (OLD, NEW, ""):
        assert not changed(cluster.run(kubernetes_version=version, containerd_version="2.2.7").site())
    status = cluster.run().status()
    (notice,) = status["notices"]
    assert status["healthy"]
    assert f"upgrade -e keel_kubernetes_version={NEW}. To go back, run upgrade -e keel_upgrade_rollback=true" in notice
    with pytest.raises(KeelError, match="sets --emulated-version"):
        cluster.run(apiserver_args={"emulated-version": "1.34"}).site()


def test_nodes_come_and_go_and_keys_rotate_in_a_trial(cluster):
    hold(cluster)
    cluster.add("s4", "server")
    cluster.add("a2", "agent")
    cluster.run(kubernetes_version=NEW).site()
    cluster.run().remove_node("s2")
    del cluster.inventory["s2"]
    cluster.run().rotate(parts=["server", "client"])
    cluster["s3"].power_off()
    cluster["s3"].power_on()
    cluster.settle()
    cluster.run().snapshot()
    cluster.run().verify_backup()
    assert (control_planes(cluster), versions_of(cluster)) == (TRIAL, {OLD})
    roll_back(cluster)
    assert control_planes(cluster) == BEFORE


def test_once_emulation_has_ended_anywhere_snapshots_and_new_servers_are_of_the_new_version(cluster, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeelError, match="put back"):
        is_unhealthy(patch, cluster["s3"], "scheduler", lambda service: kube.runs_as(service) == 34)
        cluster.run(kubernetes_version=NEW).upgrade()
    assert control_planes(cluster) == TRIAL | AFTER
    with pytest.raises(KeelError, match="Only the snapshot"):
        roll_back(cluster)
    with pytest.raises(KeelError, match="cannot move to"):
        cluster["s3"].module("join", component="control_plane", version=OLD)
    cluster.add("s4", "server")
    cluster.run(kubernetes_version=NEW).site()
    assert kube.runs_as(cluster["s4"].service(units.APISERVER)) == 34
    snapshot = cluster.run().snapshot()
    with pytest.raises(KeelError, match=f"The snapshot is of Kubernetes {NEW}"):
        cluster.run().restore(snapshot)
    cluster.run(kubernetes_version=NEW).restore(snapshot)
    assert control_planes(cluster) == AFTER


def test_the_way_back_asks_the_servers_themselves(cluster):
    hold(cluster)
    server = cluster["s2"].service(units.APISERVER)
    server.text = server.text.replace("--emulated-version", "--other")
    with pytest.raises(KeelError, match=r"s2 runs as Kubernetes 1.34.*Only the snapshot"):
        roll_back(cluster)


def test_a_server_that_fails_its_turn_takes_all_back(cluster, monkeypatch):
    is_unhealthy(monkeypatch, cluster["s3"], "scheduler", lambda service: service.version == NEW)
    with pytest.raises(KeelError, match=f"(?s)is back at Kubernetes {OLD}.*FAILED.*s3: kubekeel-scheduler"):
        cluster.run(kubernetes_version=NEW).upgrade()
    assert (control_planes(cluster), cluster.record.upgrade.phase) == (BEFORE, "returned")


@pytest.mark.parametrize("part", ["controller_manager", "scheduler"])
def test_a_controller_that_is_healthy_and_does_nothing_fails_the_trial(cluster, part):
    cluster.settings[f"{part}_args"] = f"{kube.IDLE_FLAG}={NEW}"
    cluster.run().site()
    with pytest.raises(KeelError, match=f"the {part.replace('_', ' ')} has not acted"):
        cluster.run(kubernetes_version=NEW).upgrade()
    assert (control_planes(cluster), versions_of(cluster)) == (BEFORE, {OLD})


@pytest.mark.parametrize("subject", ["a1", "v1.example.com"])
def test_only_what_was_well_before_fails_the_trial(cluster, subject):
    def spoil(*_):
        if subject == "a1":
            cluster["a1"].systemd.act("stop", [units.service(units.KUBELET)])
        else:
            cluster.api.send("PATCH", path, {"metadata": {"name": subject}, "spec": {}}, "apply-patch+yaml")
            cluster.api.patch(path, {"status": {"conditions": [{"type": "Available", "status": "False"}]}})

    path = f"/apis/apiregistration.k8s.io/v1/apiservices/{subject}"
    cluster.after_task = lambda *_: control_planes(cluster) == TRIAL and spoil()
    with pytest.raises(KeelError, match=f"not as well as before: .*{subject}"):
        hold(cluster, limit=["s1", "s2", "s3"])
    assert control_planes(cluster) == BEFORE
    cluster.after_task = None
    hold(cluster, limit=["s1", "s2", "s3"])
    assert control_planes(cluster) == TRIAL


def test_a_limit_holds_the_trial_and_the_way_back_until_every_server_has_had_its_turn(cluster):
    assert "s3 has not been" in cluster.run(kubernetes_version=NEW, limit=["s1", "s2"]).upgrade().said
    assert control_planes(cluster) == BEFORE | TRIAL
    assert "has not reached s2" in roll_back(cluster, limit=["s1"]).said
    with pytest.raises(KeelError, match=r"is not finished. Run upgrade -e keel_upgrade_rollback=true"):
        cluster.run().upgrade()
    roll_back(cluster)
    assert control_planes(cluster) == BEFORE


def test_a_limit_needs_a_control_plane_and_this_release_on_the_other_servers(cluster):
    with pytest.raises(KeelError, match="Add one to --limit"):
        hold(cluster, limit=["a1"])
    files.link(cluster["s3"].host.disk, layout.COMMAND, f"{layout.PACKAGES}/earlier.pyz")
    with pytest.raises(KeelError, match="leaves out s3, which runs another release"):
        hold(cluster, limit=["s1"])
    assert not cluster.record.upgrade.phase


def test_the_way_back_goes_on_without_a_server_that_is_off(cluster):
    hold(cluster)
    cluster["s2"].power_off()
    assert "has not reached s2" in roll_back(cluster).said
    assert control_planes(cluster) == BEFORE
    cluster["s2"].power_on()
    cluster.settle()
    roll_back(cluster)
    assert (control_planes(cluster), cluster.record.upgrade.phase) == (BEFORE, "returned")


def test_no_undo_reaches_the_old_binaries_after_the_trial(cluster, monkeypatch):
    hold(cluster)
    # As if a run had been killed before the gate of s3's turn.
    tried = cluster.state("s3")
    old = tried.config.upgraded(tried.node, "control_plane", OLD)
    revisions.switch(cluster["s3"].host, {**tried.files, state.CONFIG_FILE: formats.dumps(old)})
    revisions.switch(cluster["s3"].host, tried.files, undoable=True)
    cluster.run(kubernetes_version=NEW, limit=["s1", "s2"]).upgrade()
    is_unhealthy(monkeypatch, cluster["s3"], "scheduler", lambda service: kube.runs_as(service) == 34)
    with pytest.raises(KeelError, match=f"Kubernetes stays at {NEW}"):
        cluster.run(kubernetes_version=NEW).upgrade()
    assert control_planes(cluster) == AFTER


def test_the_way_back_needs_no_api_server(cluster):
    hold(cluster)
    for name in ("s1", "s2", "s3"):
        cluster[name].systemd.act("stop", [units.service(units.APISERVER)])
    roll_back(cluster)
    assert (len(cluster.serving(units.APISERVER)), control_planes(cluster)) == (3, BEFORE)


@pytest.mark.parametrize(
    ("is_held", "given", "refusal"),
    [
        (False, {"upgrade_rollback": True}, "no upgrade to take back"),
        (False, {"upgrade_until": "trial", "etcd_version": "3.5.30"}, "only a new version of that has a trial"),
        (False, {"kubernetes_version": NEW, "scheduler_args": {"emulated_version": "1.33"}}, "Remove the flag"),
        (True, {"upgrade_rollback": True, "upgrade_until": "trial"}, "Set only one"),
        (True, {"kubernetes_version": "1.34.5"}, f"in the trial of Kubernetes {NEW}"),
        (True, {}, f"in the trial of Kubernetes {NEW}"),
    ],
)
def test_refusals_change_nothing(is_held, given, refusal):
    cluster = clusters.running(clusters.SINGLE)
    if is_held:
        hold(cluster)
    run = cluster.run(**given)
    with pytest.raises(KeelError, match=refusal):
        run.upgrade()
    assert not changed(run)


@pytest.mark.parametrize(
    "runs",
    [
        [{"kubernetes_version": NEW, "upgrade_until": "trial"}, {"upgrade_rollback": True}],
        [{"kubernetes_version": NEW, "upgrade_until": "trial"}, {"kubernetes_version": NEW}],
        [{"kubernetes_version": PATCH, "etcd_version": "3.5.30"}, {"upgrade_rollback": True}],
        [{"kubernetes_version": NEW}],
    ],
)
def test_check_mode_names_the_restarts_of_the_real_run(cluster, runs):
    def acts(run):
        kinds = ("restart", "drain", "record")
        return {(name, each) for name, changes in run.changes.items() for each in changes if each.startswith(kinds)}

    for given in runs:
        record = cluster.record
        expected = acts(cluster.run(check_mode=True, **given).upgrade())
        assert cluster.record == record
        assert acts(cluster.run(**given).upgrade()) == expected


@pytest.mark.parametrize("number", range(1, 40, 4))
def test_a_killed_way_back_is_finished_by_the_next(number):
    cluster = clusters.running(clusters.SINGLE)
    cluster.run(kubernetes_version=PATCH).upgrade()
    killed_at(cluster.run(upgrade_rollback=True), lambda run: run.upgrade(), number, uncounted=["disk"])
    cluster.settle(20)
    roll_back(cluster)
    assert (control_planes(cluster), versions_of(cluster), cluster.cordoned()) == (BEFORE, {OLD}, set())


def test_a_play_without_a_trial_still_upgrades():
    cluster = clusters.running(clusters.SINGLE)
    cluster.run(kubernetes_version=NEW).play("prepare")
    cluster["s1"].module("upgrade", state="started", settings={"kubernetes_version": NEW})
    cluster["s1"].module("join", component="control_plane", version=NEW)
    cluster["s1"].module("upgrade", state="recorded", settings={"kubernetes_version": NEW})
    assert (control_planes(cluster), cluster.record.versions.kubernetes) == (AFTER, NEW)
    assert cluster["s1"].disk.glob(layout.SNAPSHOTS, "*_upgrade_*.db")


def test_a_snapshot_of_the_trial_restores_the_old_binaries(cluster):
    hold(cluster)
    written = cluster.create("Secret", "in-trial")
    cluster.run().restore(cluster.run().snapshot())
    assert (control_planes(cluster), cluster.record.upgrade.is_under_way) == (BEFORE, False)
    assert cluster.api.get(written)


def test_agents_without_ssh_keep_the_old_kubelet_in_a_trial_and_go_back_before_the_servers():
    cluster = clusters.running(clusters.SINGLE)
    hold(cluster, kubernetes_version=PATCH)
    join(from_image(cluster, "x1"))
    cluster.settle(60)
    assert (control_planes(cluster), versions_of(cluster)) == ({(PATCH, 33)}, {OLD})
    cluster.run(kubernetes_version=PATCH).upgrade()
    assert versions_of(cluster) == {PATCH}
    beside_old_servers = set()
    cluster.after_task = lambda *_: (
        control_planes(cluster) == BEFORE and beside_old_servers.update(versions_of(cluster))
    )
    roll_back(cluster)
    assert beside_old_servers == {OLD}


def test_the_trials_way_back_keeps_a_revocation(cluster):
    hold(cluster)
    cluster.run().revoke("user:alice")
    roll_back(cluster)
    assert [each.name for each in cluster.record.revocations] == ["alice"]
