"""Runs of site that overlap, stop anywhere and see only some hosts never found a second cluster."""

import contextlib
import itertools
from dataclasses import replace
from types import SimpleNamespace
from unittest import mock

from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.node import claim
from ansible_collections.kubekeel.cluster.plugins.plugin_utils import operations
from builders import AGENT, CONTROL_PLANE_ONLY, ETCD_ONLY, SERVER, host, joined, silent
from fakes.cluster import Cluster
from hypothesis import given
from hypothesis import strategies as st


class World:
    """Hosts and their disks. The plan and the claims are the product's own."""

    def __init__(self, topology):
        self.blank = {f"h{n}": host(f"h{n}", n, roles) for n, roles in enumerate(topology, 1)}
        self.hosts, self.ids = dict(self.blank), itertools.count(1)
        self.machines = Cluster(" ".join(f"{name}=server" for name in self.blank))

    def clusters(self):
        return {each.membership.cluster_id for each in self.hosts.values() if each.membership.node.is_server}

    def on(self, name):
        """Only the claim is on the fake disk."""
        seen = self.hosts[name].membership
        node_state = SimpleNamespace(node=seen.node, trust=SimpleNamespace(name="prod")) if seen.cluster_id else None
        return mock.patch.object(claim, "node_files", SimpleNamespace(load=lambda _: node_state))

    def wipe(self, name):
        self.hosts[name] = self.blank[name]

    def site(self, inventory, down=(), excluded=()):
        """Yields wherever the run can be killed or overtaken."""
        surveyed = []
        for name in inventory:
            each = replace(self.hosts[name], in_run=name not in excluded)
            if each.in_run or each.roles != AGENT:
                surveyed.append(silent(each) if name in down else each)
                yield
        plan = operations.named("site").make_plan(surveyed)
        for name in plan.claims:
            with self.on(name):
                self.machines[name].module("claim", founder=plan.founder_label)
            yield
        if plan.founder and not self.hosts[plan.founder].joined:
            with self.on(plan.founder):
                claim.check(self.machines[plan.founder].host, plan.founder_label)
            founded = {"cluster_id": f"c{next(self.ids)}", "origin": "founded", "complete": False}
            self.hosts[plan.founder] = joined(self.blank[plan.founder], **founded)
            yield
        cluster_id = self.hosts[plan.coordinator].membership.cluster_id
        for name in (each.name for each in surveyed if each.in_run and not each.silence):
            if not self.hosts[name].joined:
                self.hosts[name] = joined(self.blank[name], cluster_id=cluster_id, complete=False)
                yield
            self.hosts[name] = joined(self.blank[name], **{**vars(self.hosts[name].membership), "complete": True})
            yield


def step(run):
    with contextlib.suppress(KeelError):
        next(run, None)


topologies = st.one_of(
    st.lists(st.sampled_from([SERVER, AGENT]), max_size=4).map(lambda rest: [SERVER, *rest]),
    st.lists(st.sampled_from([ETCD_ONLY, CONTROL_PLANE_ONLY, SERVER, AGENT]), max_size=3).map(
        lambda rest: [ETCD_ONLY, CONTROL_PLANE_ONLY, *rest]
    ),
).flatmap(st.permutations)


def some(names):
    return st.just(()) | st.sets(st.sampled_from(names), max_size=2)


@given(topologies, st.data())
def test_interrupted_runs_and_wiped_hosts_never_give_two_clusters(topology, data):
    world = World(topology)
    names = list(world.hosts)
    for _ in range(4):
        members = [name for name in names if world.hosts[name].joined]
        down = data.draw(some(names) | st.just(members))
        run = world.site(data.draw(st.permutations(names)), down, data.draw(some(names)))
        for _ in range(data.draw(st.just(25) | st.integers(0, 25))):
            step(run)
            assert len(world.clusters()) <= 1
        for name in data.draw(some(names)):
            world.wipe(name)
        # Between runs that do not overlap, the survey alone must be enough.
        for name in names:
            world.machines[name].disk.drop(layout.CLAIM)


@given(topologies, st.data())
def test_simultaneous_runs_with_a_server_in_common_never_give_two_clusters(topology, data):
    world = World(topology)
    names = list(world.hosts)
    common = data.draw(st.sampled_from([name for name in names if world.hosts[name].roles != AGENT]))
    runs = []
    for _ in range(3):
        left_out = set(data.draw(some(names))) - {common}
        runs.append(world.site([name for name in data.draw(st.permutations(names)) if name not in left_out]))
    turns = data.draw(st.lists(st.sampled_from(runs), max_size=20))
    for run in turns + runs * 25:
        step(run)
        assert len(world.clusters()) <= 1


@given(topologies, st.data())
def test_a_full_run_finishes_whatever_an_interrupted_one_began(topology, data):
    world = World(topology)
    names = list(world.hosts)
    first = world.site(data.draw(st.permutations(names)), data.draw(some(names)), data.draw(some(names)))
    for _ in range(data.draw(st.integers(0, 20))):
        step(first)
    list(world.site(data.draw(st.permutations(names))))
    assert {(each.membership.cluster_id, each.membership.complete) for each in world.hosts.values()} == {("c1", True)}


@given(topologies, st.data())
def test_the_order_of_the_inventory_does_not_matter(topology, data):
    hosts = list(World(topology).hosts.values())
    assert operations.named("site").make_plan(data.draw(st.permutations(hosts))) == operations.named("site").make_plan(
        hosts
    )
