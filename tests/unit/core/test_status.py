from dataclasses import replace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.findings import Kind
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import status
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules.status import State
from builders import AGENT, DAY

S1 = status.NodeStatus(
    "s1", "192.0.2.1", ("etcd",), etcd=State.LEADER, join_server=State.OK, generation=4, expires=200 * DAY
)
HEALTHY = status.ClusterStatus(
    "prod", "c1", 1, 4, "datastore", "1.34.3", "3.5.26", 1, "", "", 900 * DAY, 365 * DAY, (S1,)
)


def test_a_healthy_cluster():
    assert list(status.problems(HEALTHY, 0)) == []
    assert status.lines(HEALTHY, 0) == [
        "Cluster prod: Kubernetes 1.34.3, etcd 3.5.26, epoch 1, generation 4 (from datastore)",
        "NODE  ROLES  VERSION  ETCD    API  KUBELET  GENERATION  EXPIRY",
        "s1    etcd   -        leader  -    -        4           200d",
        "etcd survives 1 more failure(s)",
        "Newest snapshot: none known; in S3: none known",
        "No backup is proved yet",
        "Next expiry: 200d",
        "Rotation: none",
    ]


@pytest.mark.parametrize(
    ("fields", "problem", "command"),
    [
        ({"survivable_failures": -1, "nodes": (replace(S1, etcd=State.DOWN),)}, "etcd has no quorum", "start s1"),
        ({"nodes": (replace(S1, etcd=State.DOWN),)}, "s1: etcd down", "-e keel_nodes=s1 -e keel_confirm=prod"),
        ({"nodes": (replace(S1, expires=DAY),)}, "s1 has not renewed its certificates", "renew_certs"),
        (
            {"nodes": (replace(S1, findings=(Kind.FULL_DISK.of(path="/var"),)),)},
            "s1: the disk of /var is full",
            "make room there, and run: ansible-playbook -i INVENTORY kubekeel.cluster.site",
        ),
        ({"authorities_expire": DAY}, "a CA expires within 30 days", "rotate_ca"),
    ],
)
def test_the_gravest_problem_comes_with_the_next_command(fields, problem, command):
    first = next(status.problems(replace(HEALTHY, **fields), 0))
    assert first[0] == problem
    assert command in first[1]


@pytest.mark.parametrize("state", State)
def test_each_state_is_a_problem_unless_it_works_or_is_not_known(state):
    is_well = state in (State.NONE, State.UNKNOWN, State.AWAY, State.OK, State.LEADER, State.READY)
    found = [problem for problem, _ in status.problems(replace(HEALTHY, nodes=(replace(S1, kubelet=state),)), 0)]
    assert found == ([] if is_well else [f"s1: kubelet {state.value}"])


def test_a_long_list_of_agents_is_cut_but_shows_the_faulty():
    agents = [
        status.NodeStatus(f"a{n}", "", AGENT, kubelet=State.NOT_READY if n == 49 else State.READY) for n in range(50)
    ]
    lines = status.lines(replace(HEALTHY, nodes=(S1, *agents)), 0)
    assert lines[3].startswith("a49 ")
    assert "... and 30 more agents" in lines


def test_the_next_step_is_for_a_dead_server_and_not_for_what_its_death_does_to_others():
    agent = status.NodeStatus("a1", "", AGENT, kubelet=State.READY, findings=(Kind.DNS_SILENT.of(ip="10.43.0.10"),))
    first, second = status.problems(replace(HEALTHY, nodes=(agent, replace(S1, etcd=State.DOWN))), 0)
    assert "keel_nodes=s1" in first[1]
    assert second[0].startswith("a1: ")
