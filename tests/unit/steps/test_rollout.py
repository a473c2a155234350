"""Agents that are in no inventory upgrade themselves."""

import functools
import itertools
import pickle

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import formats, layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError, RefusedError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import protocol
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.rollout import Goal, Question, Stage
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.etcd.datastore import Datastore
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote.kube import RejectedError
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.store import node_files, revisions
from ansible_collections.kubekeel.cluster.plugins.module_utils._node import standby_client
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps import fetching
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.cluster import draining
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.cluster.join_requests import JoinRequests
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.rollout import ledger, supply
from fakes import cluster as clusters
from fakes import kube, playbooks
from fakes.systemd import FakeSystemd
from test_following import NEW as NEW_PACKAGE
from test_following import runs

OLD, NEW = "1.33.4", "1.34.3"
OUTSIDERS = ("x1", "x2", "x3")
KUBELET = layout.program("kubernetes", NEW, "kubelet")


def from_image(cluster, name, version=OLD):
    machine = cluster.add(name, "agent")
    del cluster.inventory[name]
    settings = {"kubernetes_version": version, "containerd_version": "2.1.9"}
    machine.module("prepare", roles=["agent"], standby=True, settings=settings, shipment=playbooks.shipment(machine))
    token = cluster["s1"].module("credentials", join_token=True).values["join_token"]
    machine.disk.put(layout.JOIN_FILE, f"url: {cluster['s1'].ip}\ntoken: {token}\n")
    # It has no source but the servers.
    machine.host.downloads.lacking = {"kubernetes", "containerd", "runc", "crictl"}
    return machine


def join(machine):
    with machine.world.running(machine):
        standby_client.main(machine.host, playbooks.PACKAGE, lambda _argv: 1)


@functools.cache
def _built(hosts, outsiders, is_upgraded):
    if is_upgraded:
        cluster = built(hosts, outsiders)
        cluster.add("left-out", "agent")
        cluster.run(kubernetes_version=NEW, limit=list(cluster.inventory)[:-1]).upgrade()
        del cluster.inventory["left-out"]
    else:
        cluster = clusters.running(hosts)
        for name in outsiders:
            join(from_image(cluster, name))
    cluster.settle()
    cluster.world.memo.clear()
    return pickle.dumps(cluster)


def built(hosts=clusters.SINGLE, outsiders=OUTSIDERS, *, is_upgraded=False):
    return pickle.loads(_built(hosts, outsiders, is_upgraded))


@pytest.fixture
def due():
    """The inventory has the new version, from a run with --limit."""
    return built(is_upgraded=True)


def upgrade(cluster, **settings):
    return cluster.run(kubernetes_version=NEW, **settings).upgrade()


def start(cluster, **settings):
    """The controller goes away once the rollout has started."""
    cluster["s1"].module("rollout", state="started", nodes=list(cluster.inventory), settings=settings)


def versions(cluster, names=OUTSIDERS):
    return [cluster[name].service(units.KUBELET).version for name in names]


def rollout(cluster):
    return ledger.read(Datastore(cluster.etcd, []))[0]


def watch(cluster, look):
    """Returns the list that collects what `look` sees after each write and each second."""
    seen = []

    def note(_kind=None):
        with cluster.world.running(cluster["s1"]):
            seen.append(look())

    cluster.world.after_write = cluster.world.after_second = note
    return seen


def break_new_proxy(monkeypatch, *names):
    start_unit = FakeSystemd._start

    def failing(self, unit):
        if self._machine.name in names and "proxy" in unit and NEW in self._definition(unit):
            self.crashing[unit] = "no such table"
        else:
            start_unit(self, unit)

    monkeypatch.setattr(FakeSystemd, "_start", failing)


def test_upgrade_takes_them_after_the_inventory_and_leaves_nothing_to_do():
    cluster = built()
    pod = cluster.pod("web", "x1", "ReplicaSet")
    planned = upgrade(cluster, check_mode=True)
    assert f"upgrade x2 to Kubernetes {NEW}" in planned.changes["s1"]
    assert (versions(cluster), cluster.etcd.read("/kubekeel/rollout/")) == ([OLD] * 3, {})
    said = upgrade(cluster).said
    assert (versions(cluster), cluster.cordoned(), cluster.api.get(pod)) == ([NEW] * 3, set(), None)
    assert all(name in said for name in OUTSIDERS)
    assert not any(upgrade(cluster).changes.values())
    assert [key.rpartition("/")[2] for key in cluster.etcd.read("/kubekeel/rollout/")] == ["state"]


@pytest.mark.parametrize("batch", [1, 2])
def test_no_more_than_the_batch_is_cordoned_and_no_controller_is_needed(due, batch):
    seen = watch(due, lambda: len(due.cordoned()))
    start(due, upgrade_batch=batch)
    due.settle(200)
    assert (versions(due), max(seen), seen[-1]) == ([NEW] * 3, batch, 0)


def test_a_run_with_a_limit_or_a_trial_starts_none(due):
    warnings = upgrade(due, limit=["s1"]).warnings
    due.settle(200)
    assert versions(due) == [OLD] * 3
    assert any("x1 is not in this run" in each for each in warnings)
    cluster = built()
    upgrade(cluster, upgrade_until="trial")
    cluster.settle(200)
    assert versions(cluster) == [OLD] * 3


def test_a_steady_cluster_gets_no_new_request(due, monkeypatch):
    upgrade(due)
    due.settle(60)
    asked = []
    monkeypatch.setattr(JoinRequests, "turn", lambda _self, question: asked.append(question.node))
    due["x1"].power_off()
    due["x1"].power_on()
    due.settle(300)
    assert asked == []


def test_a_host_that_enters_the_inventory_is_left_to_the_run(due):
    due.inventory["x1"] = "agent"
    start(due)
    due.settle(200)
    assert versions(due) == [OLD, NEW, NEW]


def test_the_first_failure_is_undone_and_stops_the_rest_until_the_next_run(due, monkeypatch):
    with monkeypatch.context() as patch:
        break_new_proxy(patch, *OUTSIDERS)
        with pytest.raises(KeelError, match=r"(?s)x\d has not reached.*kubekeel-proxy.*no such table.*put back"):
            upgrade(due)
    (failed,) = rollout(due).failures
    due.settle(900)
    assert (versions(due), due.cordoned()) == ([OLD] * 3, set())
    assert [name for name in OUTSIDERS if due[name].disk.exists(KUBELET)] == [failed]
    assert any(failed in each and "no such table" in each for each in due.run().status()["problems"])
    upgrade(due)
    assert (versions(due), due.run().status()["problems"]) == ([NEW] * 3, [])


def with_data(cluster):
    path = cluster.pod("db", "x1", "StatefulSet", spec={"volumes": [{"name": "data", "emptyDir": {}}]})
    uid = cluster.api.get(path)["metadata"]["uid"]
    cluster["x1"].disk.put(f"{layout.KUBELET_DATA}/pods/{uid}/volumes/kubernetes.io~empty-dir/data/rows", "1")
    return path


def test_the_drain_keeps_data_budgets_bare_pods_and_an_operators_cordon(due):
    data, bare = with_data(due), due.pod("bare", "x1")
    due.api.patch("/api/v1/nodes/x2", {"spec": {"unschedulable": True}})
    with pytest.raises(KeelError, match="default/db on x1: its emptyDir data holds data"):
        upgrade(due)
    assert due.api.get(data)
    budgeted = due.pod("web", "x1", "ReplicaSet", annotation=kube.BUDGETED)
    with pytest.raises(KeelError, match=r"x1 was not drained within 20 s.*default/web \(its disruption budget"):
        upgrade(due, drain_discard=True, drain_timeout="20s")
    assert (versions(due, ["x1"]), due.cordoned()) == ([OLD], {"x2"})
    due.api.send("DELETE", budgeted)
    upgrade(due)
    assert (versions(due), due.cordoned()) == ([NEW] * 3, {"x2"})
    assert due.api.get(bare)


def rot(cluster):
    file = cluster["s1"].disk.node(KUBELET)
    cluster["s1"].disk.put(layout.INSTALLED, f'{{"{KUBELET}": [[{len(file.data)}, {file.modified}], "00"]}}')


@pytest.mark.parametrize(
    ("obstacle", "cause"),
    [
        (lambda cluster: setattr(cluster["x1"].disk, "free", 1 << 20), "MiB of room"),
        (rot, "with a wrong SHA-256"),
        (lambda cluster: setattr(cluster["x1"].host.system, "architecture", lambda: "aarch64"), "kubelet.* for arm64"),
        (lambda cluster: cluster["x1"].host.probes.rejected.append([NEW, "--node-ip"]), f"kubelet {NEW} rejects"),
    ],
)
def test_what_would_fail_is_found_before_the_drain(obstacle, cause):
    cluster = built(outsiders=("x1",), is_upgraded=True)
    pod, kubelet = cluster.pod("web", "x1", "ReplicaSet"), cluster["x1"].service(units.KUBELET)
    obstacle(cluster)
    with pytest.raises(KeelError, match=f"x1 has not reached.*{cause}"):
        upgrade(cluster)
    assert cluster.api.get(pod)
    assert cluster["x1"].service(units.KUBELET) is kubelet


def test_cgroup_v1_stops_it_before_a_kubelet_that_would_not_start(due):
    upgrade(due)
    for name in OUTSIDERS:
        due[name].disk.remove_file("/sys/fs/cgroup/cgroup.controllers")
    with pytest.raises(KeelError, match="It uses cgroup v1"):
        due.run(kubernetes_version="1.35.0").upgrade()
    assert versions(due) == [NEW] * 3


def test_an_architecture_that_no_server_has_is_downloaded(due):
    due["x1"].host.system.architecture = lambda: "aarch64"
    due["x1"].host.downloads.lacking = set()
    due["s1"].disk.put(f"{layout.IMAGES}/pause.tar", "for amd64")
    upgrade(due)
    assert versions(due) == [NEW] * 3
    assert [due[name].host.containers.imported for name in ("x1", "x2")] == [[], ["pause.tar"]]


def test_a_file_comes_in_pieces(due, monkeypatch):
    monkeypatch.setattr(supply, "PIECE", 4)
    due["s1"].disk.put(KUBELET, "ten bytes.")
    due["s1"].disk.remove_file(layout.INSTALLED)
    upgrade(due)
    assert (due["x1"].disk.read(KUBELET), due["x1"].disk.node(KUBELET).mode) == ("ten bytes.", 0o755)


def test_containerd_follows_without_a_new_kubernetes_also_on_a_later_image(due):
    upgrade(due)
    upgrade(due, containerd_version="2.2.10")
    join(from_image(due, "x4"))
    assert [due[name].service(units.CONTAINERD).text.count("/v2.2.10/") > 0 for name in (*OUTSIDERS, "x4")] == [
        True
    ] * 4


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        ({}, {"pause_image": "registry.k8s.io/pause:3.10.2"}),
        ({"pause_image": "registry.k8s.io/pause:3.10.1"}, {"pause_image": "registry.k8s.io/pause:3.10.2"}),
        ({"pause_image": "example.com/p:1"}, {"pause_image": "example.com/p:1"}),
        ({"pause_image": "p", "containerd_version": "2.3.7"}, {"pause_image": "p", "containerd_version": "2.3.7"}),
        ({"pause_image": "p", "containerd_version": "2.1.9"}, {"pause_image": "p", "containerd_version": "2.2.10"}),
    ],
)
def test_a_node_keeps_the_package_a_later_containerd_and_its_own_pause_image(own, expected):
    assert Goal("1.36.7", {"containerd_version": "2.2.10"}).runtime_for(own) == expected


def takes_pods_as(cluster, name):
    node = cluster.api.node(name)
    is_open = name in cluster.ready_nodes() - cluster.cordoned()
    return node["status"]["nodeInfo"]["kubeletVersion"][1:] if is_open else ""


def test_one_that_was_off_boots_alone_and_catches_up_before_it_takes_pods(due):
    due["x1"].power_off()
    assert "before they take pods: x1" in upgrade(due).said
    due["x1"].cut()
    due["x1"].power_on()
    due.settle(100)
    assert versions(due) == [OLD, NEW, NEW]
    seen = watch(due, lambda: takes_pods_as(due, "x1"))
    due["x1"].cut(False)
    due.settle(150)
    assert (set(seen), seen[-1]) == ({"", NEW}, NEW)


def test_one_that_was_off_does_not_queue_behind_a_slow_drain():
    cluster = built(outsiders=("x1", "x2"), is_upgraded=True)
    cluster.pod("web", "x2", "ReplicaSet", annotation=kube.BUDGETED)
    cluster["x1"].power_off()
    start(cluster)
    cluster.world.sleep(70)
    cluster["x1"].power_on()
    cluster.world.sleep(70)
    assert (takes_pods_as(cluster, "x1"), rollout(cluster).turns["x2"].stage) == (NEW, Stage.DRAIN)


def test_nothing_is_left_of_one_that_is_removed_while_off(due):
    due["x1"].power_off()
    upgrade(due)
    due.api.send("DELETE", "/api/v1/nodes/x1")
    due.settle(200)
    left = due.etcd.read("/kubekeel/rollout/")
    assert (len(left), "x1" in repr(left)) == (1, False)


def test_an_older_image_never_runs_its_own_kubelet(due):
    machine = from_image(due, "x4")
    seen = watch(due, lambda: getattr(machine.service(units.KUBELET), "version", NEW))
    join(machine)
    due.settle()
    assert (set(seen), takes_pods_as(due, "x4")) == ({NEW}, NEW)


def test_one_that_never_asks_is_named(due):
    due["x2"].systemd.act("stop", [units.service(units.SYNC)])
    with pytest.raises(KeelError, match=r"No turn was asked for in \d+ s by x2\."):
        upgrade(due)
    assert versions(due) == [NEW, OLD, NEW]


def test_they_follow_a_patch_upgrade_back_and_a_restore():
    cluster = built()
    cluster.run(kubernetes_version="1.33.5").upgrade()
    assert versions(cluster) == ["1.33.5"] * 3
    cluster.run(upgrade_rollback=True).upgrade()
    assert versions(cluster) == [OLD] * 3
    snapshot = cluster.run().snapshot()
    upgrade(cluster)
    cluster.run().restore(snapshot)
    cluster.settle(300)
    assert (versions(cluster), cluster.cordoned()) == ([OLD] * 3, set())


@pytest.mark.parametrize(
    ("route", "changes", "refusal"),
    [
        *(
            (route, {"password": "wrong"}, protocol.UNKNOWN_NODE)
            for route in (protocol.TURN, protocol.OFFER, protocol.FILE)
        ),
        (protocol.FILE, {"password": "", "token": "wrong"}, "wrong_token"),
        (protocol.TURN, {"password": "", "token": clusters.TOKEN}, protocol.UNKNOWN_NODE),
        (protocol.FILE, {"paths": (layout.PASSWORD,)}, protocol.MALFORMED),
        (protocol.FILE, {"paths": (f"{layout.IMAGES}/../installed.json",)}, protocol.MALFORMED),
        (protocol.FILE, {"offset": -1}, protocol.MALFORMED),
    ],
)
def test_a_server_gives_only_its_programs_and_only_to_members(due, route, changes, refusal):
    host = due["x1"].host
    question = {"node": "x1", "password": node_files.password(host), "paths": (KUBELET,)}
    client = fetching.join_client(host, due.state("x1"))
    client.first(route, formats.build(Question, question, "The question"))
    with pytest.raises(RefusedError) as caught:
        client.first(route, formats.build(Question, {**question, **changes}, "The question"))
    assert caught.value.code == refusal


def rollout_has_ended(cluster):
    is_up = cluster.serving(units.APISERVER) and cluster["x1"].service(units.KUBELET)
    return is_up and (rollout(cluster).failures or not ledger.due(Datastore(cluster.etcd, [])))


def kill_sync(machine):
    for process in machine.world.processes:
        process.dead |= process.machine is machine


def strike_at(cluster, number, strike):
    """Strikes at that write from now. Returns the stage that the turn was in, or None if the rollout had ended."""
    stages, files = [], itertools.count()

    def count(kind):
        # A config revision is many files, which count only once a link leads to them.
        if kind == "disk" and next(files) % 7:
            return
        stages.append(None)
        if len(stages) == number:
            stages[-1] = next((turn.stage for turn in rollout(cluster).turns.values()), Stage.NONE)
            strike()

    cluster.world.after_write = count
    for _ in range(20):
        if len(stages) < number:
            cluster.world.sleep(1)
    cluster.world.after_write = None
    return stages[number - 1] if len(stages) >= number else None


@pytest.mark.parametrize(("victim", "fault"), [("x1", "kill"), ("x1", "power"), ("s1", "power")])
@pytest.mark.parametrize("fails", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_kill_or_a_power_cut_anywhere_in_a_turn(victim, fault, fails, monkeypatch):
    origin = built(outsiders=("x1",), is_upgraded=True)
    break_new_proxy(monkeypatch, *(["x1"] if fails else []))
    pod = origin.pod("web", "x1", "ReplicaSet")
    start(origin)
    saved, stages = pickle.dumps(origin), set()
    for number in itertools.count(1):
        cluster = pickle.loads(saved)
        machine = cluster[victim]
        stage = strike_at(cluster, number, machine.power_off if fault == "power" else lambda: kill_sync(machine))  # noqa: B023
        if stage is None:
            break
        stages.add(stage)
        if fault == "power":
            cluster.world.sleep(3)
            machine.power_on()
        else:
            machine.systemd.act("restart", [units.service(units.SYNC)])
        for _ in range(200):
            if rollout_has_ended(cluster):
                break
            cluster.world.sleep(1)
        cluster.settle(2)
        assert takes_pods_as(cluster, "x1") == (OLD if fails else NEW), number
        assert (list(rollout(cluster).failures), rollout(cluster).turns) == (["x1"] if fails else [], {}), number
        assert cluster["x1"].service(units.PROXY), number
        assert not (cluster.api.get(pod) or revisions.is_unverified(cluster["x1"].host)), number
    assert {Stage.FETCH, Stage.CHECK, Stage.DRAIN, Stage.SWITCH} <= stages


@pytest.mark.parametrize("stage", [Stage.FETCH, Stage.CHECK, Stage.DRAIN, Stage.SWITCH, Stage.RETURN])
def test_a_holder_that_stays_down_neither_blocks_nor_lets_another_go_down(due, stage, monkeypatch):
    victims, turn = [], JoinRequests.turn

    def striking(self, question):
        reply = turn(self, question)
        found = rollout(due).turns.get(question.node)
        if not victims and found and (found.stage is stage or (stage is Stage.RETURN and question.has_arrived)):
            victims.append(question.node)
            due[question.node].power_off()
        return reply

    def before_answer(self, question):
        if stage is Stage.RETURN and question.has_arrived and not victims:
            victims.append(question.node)
            due[question.node].power_off()
        return striking(self, question)

    monkeypatch.setattr(JoinRequests, "turn", before_answer)
    if stage in (Stage.FETCH, Stage.CHECK):
        upgrade(due)
    else:
        with pytest.raises(KeelError, match="has been silent for 300 s in its turn"):
            upgrade(due)
        assert versions(due, set(OUTSIDERS) - set(victims)) == [OLD] * 2
        upgrade(due)
    assert (versions(due, set(OUTSIDERS) - set(victims)), due.cordoned()) == ([NEW] * 2, set(victims))
    due[victims[0]].power_on()
    due.settle(150)
    assert (versions(due), due.cordoned()) == ([NEW] * 3, set())


def test_an_ephemeral_holder_that_vanishes_does_not_stop_the_rest():
    cluster = built(outsiders=())
    for name in OUTSIDERS:
        machine = from_image(cluster, name)
        machine.disk.put(layout.JOIN_FILE, machine.disk.read(layout.JOIN_FILE) + "ephemeral: true\n")
        join(machine)
    cluster.pod("web", "x1", "ReplicaSet", annotation=kube.BUDGETED)
    cluster.world.after_second = lambda: takes_turn(cluster, "x1") and cluster["x1"].is_on and cluster["x1"].power_off()
    upgrade(cluster)
    assert (cluster["x1"].is_on, versions(cluster, ["x2", "x3"]), rollout(cluster).failures) == (False, [NEW] * 2, {})


def takes_turn(cluster, name):
    turn = cluster.serving(units.DATASTORE) and rollout(cluster).turns.get(name)
    return turn and turn.stage is Stage.DRAIN


def test_a_cordon_that_a_webhook_refuses_is_named(due, monkeypatch):
    def refuse(*_arguments):
        raise RejectedError(400, "a webhook denied the request")

    monkeypatch.setattr(draining, "cordon", refuse)
    with pytest.raises(KeelError, match=r"x\d has not reached.*a webhook denied"):
        upgrade(due)


@pytest.mark.parametrize("delay", [0, 8, 16])
def test_it_goes_beside_the_trial_of_a_new_package(due, delay):
    NEW_PACKAGE.give(due, "s1")
    due.world.sleep(delay)
    start(due, upgrade_batch=3)
    due.settle(200)
    assert (versions(due), rollout(due).failures, due.cordoned()) == ([NEW] * 3, {}, set())
    assert {runs(due, name) for name in OUTSIDERS} == {NEW_PACKAGE.path}


def test_another_server_goes_on_when_one_is_lost():
    cluster = built(clusters.STACKED, is_upgraded=True)
    start(cluster)
    while not cluster.cordoned():
        cluster.world.sleep(1)
    cluster["s1"].power_off()
    cluster.settle(200)
    assert (versions(cluster), cluster.cordoned()) == ([NEW] * 3, set())
