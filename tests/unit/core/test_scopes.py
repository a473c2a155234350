"""What holds for a whole run: its variables, its cluster, and the addresses after a restore."""

from dataclasses import replace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs import scopes, variables
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.survey import Address
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import planning
from ansible_collections.kubekeel.cluster.plugins.plugin_utils import operations
from builders import AGENT, S1, host, joined


def server(**inventory):
    return joined(host("s1", 1, inventory=inventory), servers=(S1,))


def agent(**inventory):
    return joined(host("a1", 21, AGENT, inventory=inventory))


def outside(**inventory):
    return host("a2", 22, AGENT, inventory=inventory, in_run=False)


def moved(node):
    return replace(node, survey=replace(node.survey, addresses=(Address("192.0.2.99", 24, "eth0"),)))


def test_every_variable_of_an_operation_has_a_scope():
    named = {name for name in variables.PARSERS if name.startswith(("rotation_", "join_token_")) or "_dest" in name}
    assert named <= set(scopes.RUN) <= set(variables.PARSERS)


@pytest.mark.parametrize(("name", "value"), [("rotation_until", "sign"), ("token_dest", "t"), ("manifests", ["m"])])
def test_it_counts_on_any_host(name, value):
    given = {f"keel_{name}": value}
    for hosts, others in (([server(**given), agent()], []), ([server()], [outside(**given)])):
        assert operations.named("operate").make_plan(hosts, (), others).given[name] == value


def test_two_values_are_refused_also_beyond_the_limit():
    with pytest.raises(KeelError, match="keel_rotation_until is retire for a2 and sign for s1"):
        operations.named("operate").make_plan(
            [server(keel_rotation_until="sign")], (), [outside(keel_rotation_until="retire")]
        )
    with pytest.raises(KeelError, match="keel_token_dest is a for a1 and b for s1"):
        operations.named("site").make_plan([server(keel_token_dest="b"), agent(keel_token_dest="a")])


def test_a_file_that_the_runs_own_hosts_name_comes_first():
    plan = operations.named("site").make_plan(
        [server(keel_kubeconfig="job")], (), [outside(keel_kubeconfig="inventory")]
    )
    assert plan.given["kubeconfig"] == "job"


def test_a_limit_does_not_put_a_shared_setting_back_to_its_default():
    assert operations.named("site").make_plan([server()], (), [outside(keel_tls_sans="api")]).shared == {
        "tls_sans": ["api"]
    }


def test_a_node_is_drained_for_as_long_as_its_own_timeout_says():
    hosts = [server(keel_nodes="a1", keel_confirm="prod", keel_drain_timeout="1m"), agent(keel_drain_timeout="1h")]
    assert operations.named("remove_node").make_plan(hosts).given["drain_timeout"] == 3600


def test_reset_takes_a_confirmation_from_any_host_or_one_from_each():
    assert operations.named("reset").make_plan([server(keel_confirm="prod"), agent()]).given["confirm"] == "prod"
    other = joined(host("b1", 9, inventory={"keel_confirm": "test"}), cluster_id="c2", cluster_name="test")
    assert "confirm" not in operations.named("reset").make_plan([server(keel_confirm="prod"), other]).given


@pytest.mark.parametrize("confirm", ["", "staging", "prod"])
@pytest.mark.parametrize("operation", operations.ALL)
def test_the_hosts_of_another_cluster_are_refused_whatever_is_confirmed(operation, confirm):
    hosts = [server(keel_cluster_name="staging", keel_confirm=confirm, keel_nodes="a1", keel_snapshot="x"), agent()]
    with pytest.raises(KeelError, match=r"^The inventory and the hosts disagree: .*staging.*a1, s1.*prod") as caught:
        operations.named(operation).make_plan(hosts)
    assert "keel_confirm" not in str(caught.value)


@pytest.mark.parametrize("snapshot", ["latest", "survivor"])
def test_a_restore_takes_hosts_at_their_new_addresses(snapshot):
    only = moved(server(keel_snapshot=snapshot))
    assert planning.node_ip(only, operations.named("restore").make_plan([only])) == "192.0.2.99"


@pytest.mark.parametrize("epoch", [1, 2])
def test_site_takes_a_node_at_its_new_address(epoch):
    first, other = joined(host("s1", 1), epoch=epoch), moved(agent())
    assert planning.node_ip(other, operations.named("site").make_plan([first, other])) == "192.0.2.99"
