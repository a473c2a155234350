"""CoreDNS's pods are spread again, and are moved so that one of them always answers."""

import itertools

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote import kube
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.cluster import dns_pods
from fakes import cluster as clusters
from fakes.kube import BUDGETED, FakeKube
from fakes.world import FakeClock

START_SECONDS = 4


class ReplicaSet:
    """Stands for the ReplicaSet, the scheduler and the kubelets, and for an eviction's precondition."""

    def __init__(self, cluster, monkeypatch, *nodes):
        self._cluster, self._numbers, self._ready_at = cluster, itertools.count(), {}
        self.evictions, self.fewest_ready, self.full, self.before_eviction = 0, len(nodes), set(), None
        self._replicas = len(nodes)
        cluster.api.patch(dns_pods.DEPLOYMENT, {"spec": {"replicas": len(nodes)}})
        for node in nodes:
            self._make(node, 0)
        self._work()
        sleep, send = FakeClock.sleep, FakeKube.send

        def sleeping(clock, seconds):
            sleep(clock, seconds)
            self._work()

        def sending(api, method, path, body=None, *more, **named):
            if not path.endswith("/eviction"):
                return send(api, method, path, body, *more, **named)
            self._check_eviction(path.removesuffix("/eviction"), body)
            answer = send(api, method, path, body)
            self.evictions, self.fewest_ready = self.evictions + 1, min(self.fewest_ready, len(self.nodes))
            return answer

        monkeypatch.setattr(FakeClock, "sleep", sleeping)
        monkeypatch.setattr(FakeKube, "send", sending)

    def _check_eviction(self, path, body):
        meanwhile, self.before_eviction = self.before_eviction, None
        if meanwhile:
            meanwhile()
        wanted = body.get("deleteOptions", {}).get("preconditions", {}).get("resourceVersion")
        if wanted not in (None, (self._cluster.api.get(path) or {}).get("metadata", {}).get("resourceVersion")):
            raise kube.RejectedError(409, "the precondition has failed")

    @property
    def pods(self):
        return list(self._cluster.api.items(dns_pods.PODS, labelSelector=dns_pods.SELECTOR))

    @property
    def nodes(self):
        """Those of the ready pods."""
        return sorted(pod["spec"]["nodeName"] for pod in self.pods if kube.is_ready(pod))

    def _make(self, node, seconds):
        name = f"coredns-{next(self._numbers):03}"
        owners = [{"kind": "ReplicaSet", "controller": True}]
        metadata = {"labels": {"k8s-app": "kube-dns"}, "ownerReferences": owners, "uid": name}
        status = {"conditions": [{"type": "PodScheduled", "status": str(bool(node))}]}
        spec = {"nodeName": node, "containers": [{"image": "any"}]}
        path = self._cluster.create("Pod", f"kube-system/{name}", metadata=metadata, spec=spec, status=status)
        self._ready_at[path] = self._cluster.world.now + seconds if node else float("inf")

    def _work(self):
        api, taken = self._cluster.api, [pod["spec"]["nodeName"] for pod in self.pods]
        if len(taken) < self._replicas:
            free = sorted(self._cluster.ready_nodes() - self._cluster.cordoned() - self.full)
            self._make(min(free, key=taken.count, default=""), START_SECONDS)
        for path in [each for each, moment in self._ready_at.items() if moment <= self._cluster.world.now]:
            del self._ready_at[path]
            api.patch(path, {"status": {"conditions": [{"type": "Ready", "status": "True"}]}})


@pytest.fixture
def place(monkeypatch):
    return lambda cluster, *nodes: ReplicaSet(cluster, monkeypatch, *nodes)


def change_nodes(cluster, *names, **spec):
    for name in names:
        cluster.api.patch(f"{kube.NODES}/{name}", {"spec": spec})


@pytest.mark.parametrize(("count", "nodes"), [(2, ["a1", "s1"]), (4, ["a1", "s1", "s2", "s3"])])
def test_site_ends_with_the_pods_spread(cluster, place, count, nodes):
    pods = place(cluster, *["s1"] * count)
    cluster.run(dns_replicas=count).site()
    assert (pods.nodes, pods.evictions, pods.fewest_ready) == (nodes, count - 1, count - 1)


@pytest.mark.parametrize("spec", [{"unschedulable": True}, {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}])
def test_no_pod_is_evicted_for_a_node_that_would_not_take_it(single, place, spec):
    pods = place(single, "s1", "s1")
    change_nodes(single, "a1", **spec)
    dns_pods.settle(single["s1"].host)
    assert pods.evictions == 0


def test_a_node_that_has_just_been_uncordoned_is_waited_for(single, place):
    pods = place(single, "s1", "s1")
    change_nodes(single, "a1", taints=[{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}])
    assert dns_pods.spread(single["s1"].host)
    assert pods.evictions == 0


def test_a_pod_that_comes_back_is_evicted_ever_more_rarely_until_it_fits(single, place):
    pods, host = place(single, "s1", "s1"), single["s1"].host

    def turns(count):
        for _ in range(count):
            dns_pods.spread(host)
            host.clock.sleep(5)

    pods.full = {"a1"}
    turns(80)
    assert pods.evictions == 5
    pods.full = set()
    turns(60)
    assert pods.nodes == ["a1", "s1"]


def test_pods_that_were_gathered_twice_are_spread_twice(single, place):
    pods, host = place(single, "s1", "a1"), single["s1"].host
    for _ in range(2):
        change_nodes(single, "a1", unschedulable=True)
        dns_pods.move_off(host, "a1", 300)
        host.clock.sleep(START_SECONDS)
        assert pods.nodes == ["s1", "s1"]
        change_nodes(single, "a1", unschedulable=None)
        dns_pods.settle(host)
        assert pods.nodes == ["a1", "s1"]


def test_the_last_pod_waits_for_the_other_ones_replacement(single, place):
    pods = place(single, "a1", "a1")
    change_nodes(single, "a1", unschedulable=True)
    dns_pods.move_off(single["s1"].host, "a1", 300)
    assert (pods.evictions, pods.fewest_ready) == (2, 1)


def test_two_drains_at_once_do_not_each_count_on_the_others_pod(cluster, place):
    pods, host = place(cluster, "s2", "a1"), cluster["s1"].host
    change_nodes(cluster, "s2", "a1", unschedulable=True)
    pods.before_eviction = lambda: dns_pods.move_off(host, "s2", 0.1)
    dns_pods.move_off(host, "a1", 300)
    assert (pods.evictions, pods.fewest_ready) == (2, 1)


@pytest.mark.parametrize("count", [1, 2])
def test_nothing_is_waited_for_where_no_other_pod_can_start(place, count):
    cluster = clusters.running("s1=server")
    place(cluster, *["s1"] * count)
    change_nodes(cluster, "s1", unschedulable=True)
    began = cluster.world.now
    dns_pods.move_off(cluster["s1"].host, "s1", 300)
    assert cluster.world.now - began < START_SECONDS


def test_an_operators_budget_is_kept_and_left_to_the_drain(single, place):
    pods = place(single, "s1", "a1")
    single.api.patch(f"{dns_pods.PODS}/coredns-001", {"metadata": {"annotations": {BUDGETED: ""}}})
    dns_pods.move_off(single["s1"].host, "a1", 10)
    assert pods.nodes == ["a1", "s1"]
