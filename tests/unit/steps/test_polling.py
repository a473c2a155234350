import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._node.jobs.following import Following
from ansible_collections.kubekeel.cluster.plugins.module_utils._node.jobs.job import Shared
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps import fetching


@pytest.mark.parametrize(
    ("name", "nodes", "is_rotating", "polls"),
    [
        ("a1", 2, False, 12),
        ("a1", 200, False, 6),
        ("a1", 5000, False, 2),
        ("a1", 5000, True, 12),
        ("s1", 5000, False, 12),
    ],
)
def test_agents_of_a_large_cluster_ask_less_often_except_in_a_rotation(
    single, monkeypatch, name, nodes, is_rotating, polls
):
    if is_rotating:
        single.run().rotate(parts=["front_proxy"], until="trust")
    host, asked, fetch = single[name].host, [], fetching.fetch
    single[name].systemd.act("stop", ["kubekeel-sync.service"])
    monkeypatch.setattr(fetching, "fetch", lambda *arguments: asked.append(arguments[0]) or fetch(*arguments))
    shared = Shared(host)
    shared.nodes = dict.fromkeys(("s1", "a1", *map(str, range(nodes - 2))), "")
    sync = Following(host, shared)
    monkeypatch.setattr(sync, "_duties", ())
    with single.world.running(single[name]):
        for _ in range(12):
            sync.turn()
            host.clock.sleep(5)
    assert sum(each is host for each in asked) == polls
