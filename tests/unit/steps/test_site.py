"""Founding, joining and reconfiguring. The simulation has them under faults."""

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError, UnreachableError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import protocol
from ansible_collections.kubekeel.cluster.plugins.module_utils._node import standby_client
from fakes import playbooks
from fakes.cluster import SINGLE, SPLIT, STACKED, Cluster, running
from fakes.systemd import BAD_FLAG

BAD = {BAD_FLAG.lstrip("-"): "1"}


def processes(cluster):
    machines = cluster.world.machines.items()
    return {(name, each.name): each for name, machine in machines for each in machine.systemd.running.values()}


def restarted(cluster, before):
    return {key for key, each in processes(cluster).items() if before.get(key) is not each}


def prepare(machine, **arguments):
    return machine.module("prepare", shipment=playbooks.shipment(machine), **arguments)


def join_token(cluster):
    return cluster["s1"].module("credentials", join_token=True).values["join_token"]


@pytest.mark.parametrize("hosts", [SINGLE, STACKED, SPLIT])
def test_a_second_run_changes_and_restarts_nothing(hosts):
    cluster = running(hosts)
    before = processes(cluster)
    assert not any(cluster.run().site().changes.values())
    assert restarted(cluster, before) == set()


def test_a_setting_restarts_only_its_component(cluster):
    before = processes(cluster)
    cluster.run(scheduler_args={"v": "1"}).site()
    assert restarted(cluster, before) == {(name, "scheduler") for name in ("s1", "s2", "s3")}


def test_a_bad_flag_is_undone_on_the_first_server_and_saves_no_shared_setting(cluster):
    before, record = processes(cluster), cluster.record
    with pytest.raises(KeelError, match=f"(?s)unknown flag: {BAD_FLAG}.*was put back and runs again"):
        cluster.run(apiserver_args=BAD, tls_sans="api.example.com").site()
    assert {name for name, _ in restarted(cluster, before)} == {"s1"}
    assert (len(cluster.serving(units.APISERVER)), cluster.record) == (3, record)
    assert not any(cluster.run().site().changes.values())


def test_no_server_restarts_while_another_is_down(cluster):
    cluster["s3"].power_off()
    before = processes(cluster)
    with pytest.raises(KeelError, match="quorum"):
        cluster.run(etcd_args={"snapshot-count": "9000"}).site()
    assert restarted(cluster, before) == set()


def test_a_member_without_its_data_stays_down_until_site_replaces_it(cluster):
    old = cluster.members["s3"].id
    cluster["s3"].power_off()
    cluster["s3"].disk.drop(layout.ETCD_DATA)
    cluster["s3"].power_on()
    cluster.settle()
    assert cluster["s3"].service(units.DATASTORE) is None
    changes = cluster.run().site().changes["s3"]
    assert changes[:2] == ["add s3 to etcd", f"restart {units.service(units.APISERVER)}"]
    assert cluster.members["s3"].id != old


def test_the_only_member_is_not_founded_anew_without_its_data(single):
    single["s1"].power_off()
    single["s1"].disk.drop(layout.ETCD_DATA)
    single["s1"].power_on()
    with pytest.raises(KeelError, match="has lost its data"):
        single.run().site()
    assert single.serving(units.DATASTORE) == []


@pytest.mark.parametrize("blocked_on", ["s1", "s2"])
def test_a_blocked_peer_port_adds_no_member(single, blocked_on):
    single.add("s2", "server")
    single[blocked_on].blocked_ports.add(layout.ETCD_PEER_PORT)
    with pytest.raises(KeelError, match=f"cannot reach port 2380 of {blocked_on}"):
        single.run().site()
    assert set(single.members) == {"s1"}


def test_a_learner_that_cannot_start_is_taken_out_again(single):
    single.add("s2", "server")
    with pytest.raises(KeelError, match="taken out of etcd again"):
        single.run(limit=["s2"], etcd_args=BAD).site()
    assert set(single.members) == {"s1"}


def test_the_modules_alone_give_a_cluster_with_an_administrator():
    cluster = Cluster("s1=server")
    with pytest.raises(KeelError, match="Run prepare on it"):
        cluster["s1"].module("bootstrap", roles=["server"])
    prepare(cluster["s1"])
    cluster["s1"].module("bootstrap", roles=["server"])
    bindings = cluster.api.items("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings")
    assert "cluster-admin" in [each["roleRef"]["name"] for each in bindings]
    assert cluster["s1"].module("bootstrap", roles=["server"]).changes == ()


def test_a_node_that_has_joined_founds_nothing(cluster):
    with pytest.raises(KeelError, match="founds or joins only once"):
        cluster["s2"].module("bootstrap", roles=["server"])
    with pytest.raises(KeelError, match="The token differs"):
        cluster["s1"].module("bootstrap", roles=["server"], token="another-token-of-some-length")


@pytest.mark.parametrize(
    ("arguments", "refusal"),
    [
        ({"token": None}, "Joining needs a token"),
        ({"token": "a-token-without-any-pin"}, "needs the pin"),
        ({"urls": ["a2"]}, "never joins itself"),
        ({"urls": ["192.0.2.99"]}, "No join server let it in"),
        ({"pin": "0" * 64}, "has no CA with the pin"),
        ({"roles": None}, "Give its roles"),
        ({"settings": {"pod_cidr": "10.50.0.0/16"}}, "10.50.0.0/16"),
    ],
)
def test_a_refused_join_leaves_the_host_blank(single, arguments, refusal):
    machine = single.add("a2", "agent")
    prepare(machine, settings={"kubernetes_version": "1.33.4"})
    with pytest.raises(KeelError, match=refusal):
        machine.module(
            "join", **{"roles": ["agent"], "urls": [single["s1"].ip], "token": join_token(single), **arguments}
        )
    assert single.state("a2") is None


def test_a_join_outlasts_answers_that_come_too_late(single):
    machine, late = single.add("a2", "agent"), [20, 20]
    ask = machine.host.network.ask_join_server

    def slowly(url, route, *rest):
        answer = ask(url, route, *rest)
        if route == protocol.CERTIFICATES and late:
            machine.host.clock.sleep(late.pop())
            raise UnreachableError("it did not answer")
        return answer

    machine.host.network.ask_join_server = slowly
    single.run().site()
    assert (late, "a2" in single.ready_nodes()) == ([], True)


def test_a_standby_host_joins_from_its_file_and_deletes_the_token(single):
    machine = single.add("a2", "agent")
    prepare(machine, standby=True, settings={"kubernetes_version": "1.33.4"})
    assert prepare(machine, standby=True, settings={"kubernetes_version": "1.33.4"}).changes == ()
    machine.disk.put(layout.JOIN_FILE, f"url: {single['s1'].ip}\ntoken: {join_token(single)}\n")
    standby_client.main(machine.host, machine.disk.link_target(layout.COMMAND))
    single.settle()
    assert "a2" in single.ready_nodes()
    assert not machine.disk.exists(layout.JOIN_FILE)
    assert machine.disk.glob(layout.UNITS, "kubekeel-standby.*") == []


def test_masking_a_service_keeps_the_operators_own_unit(blank):
    machine, unit = blank["s1"], f"{layout.UNITS}/haproxy.service"
    machine.disk.put(unit, "theirs")
    for _ in range(2):
        machine.host.packages.present.clear()
        prepare(machine)
    assert (machine.disk.link_target(unit), machine.disk.read(f"{unit}.before-kubekeel")) == ("/dev/null", "theirs")


def test_an_upload_that_is_cut_short_is_not_installed(blank):
    shipment = playbooks.shipment(blank["s1"])
    blank["s1"].disk.put("/tmp/upload", b"half")
    with pytest.raises(KeelError, match="arrived cut short"):
        blank["s1"].module("prepare", shipment=shipment)
    assert blank["s1"].disk.link_target(layout.COMMAND) == ""


def test_nodes_renew_their_own_certificates(single):
    before = {name: single[name].file("pki/kubelet.crt") for name in ("s1", "a1")}
    single.world.now += int(single.record.settings.cert_lifetime * 0.9)
    single.settle(70)
    assert all(single[name].file("pki/kubelet.crt") != before[name] for name in before)


def modules_of(cluster, **settings):
    called = []
    cluster.after_task = lambda module, _outcome: called.append(module)
    run = cluster.run(**settings).site()
    return [module for module in called if module != "credentials"], run


def test_a_run_with_nothing_to_do_calls_each_node_once(cluster):
    assert modules_of(cluster)[0] == [*["node_info"] * 4, "cluster_config"]


@pytest.mark.parametrize(
    "settings",
    [
        {"kubelet_args": {"v": "1"}},
        {"tls_sans": "api.example.com"},
        {"registry_auth": {"registry.example.com": {"username": "me", "password": "secret"}}},
        {"s3_url": "s3://bucket"},
    ],
)
def test_the_survey_passes_no_node_that_has_other_settings(single, settings):
    called, run = modules_of(single, **settings)
    assert "join" in called and run.changes["s1"]
    single.settle()
    assert "join" not in modules_of(single, **settings)[0]


@pytest.mark.parametrize(
    ("flags", "order"), [("etcd_args", ["s2", "s3", "s1"]), ("apiserver_args", ["s1", "s2", "s3"])]
)
def test_etcds_leader_restarts_last(cluster, flags, order):
    cluster.run(**{flags: {"v" if flags == "apiserver_args" else "snapshot-count": "9000"}}).site()
    name = flags.removesuffix("_args")
    assert sorted(order, key=lambda host: cluster[host].service(name).ready_at) == order
