"""The sync service's jobs, each on a fake host whose own service is stopped."""

import logging
import re

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import dns_detours
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote import kube
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.store import node_lock, snapshots
from ansible_collections.kubekeel.cluster.plugins.module_utils._node import sync
from ansible_collections.kubekeel.cluster.plugins.module_utils._node.jobs import (
    backups,
    dns,
    ephemeral,
    following,
    host_settings,
    network,
    package,
    revocations,
    rollout,
    upkeep,
    watch,
)
from builders import REPOSITORY
from fakes import cluster as clusters

S1, A1 = "192.0.2.1", "192.0.2.2"


class Service:
    def __init__(self, machine):
        machine.systemd.act("stop", [units.service(units.SYNC)])
        self.machine, self.network = machine, machine.host.pod_network
        self.jobs = {type(job): job for job in sync.jobs(machine.host)}
        self.shared = self.jobs[upkeep.Watchdog]._shared

    def turn(self, *kinds):
        with self.machine.world.running(self.machine):
            for kind in kinds:
                self.jobs[kind].turn()

    @property
    def repairs(self):
        return {kind: count for kind, count in self.shared.repairs.items() if count}


@pytest.fixture
def cluster():
    return clusters.running(clusters.SINGLE)


@pytest.fixture
def agent(cluster):
    service = Service(cluster["a1"])
    service.turn(network.Guard, watch.Nodes, network.Peers, upkeep.PodNetwork)
    assert (service.network.routes, service.repairs) == ({"10.42.1.0/24": S1}, {})
    return service


def add_node(cluster, name, cidr, *ips):
    status = {"addresses": [{"type": "InternalIP", "address": ip} for ip in ips]}
    document = {"metadata": {"name": name}, "spec": {"podCIDRs": [cidr]}, "status": status}
    cluster.api.send("PATCH", f"{kube.NODES}/{name}", document, "apply-patch+yaml")


def test_a_job_reaches_the_world_only_through_its_host():
    paths = list((REPOSITORY / "plugins/module_utils/_node/jobs").glob("*.py"))
    assert paths
    for path in paths:
        text = path.read_text()
        assert not re.search(r"^\s*import (os|shutil|socket|ssl|subprocess|time)$", text, re.MULTILINE), path.name
        assert not re.search(r"\b(Host|Disk|Kube|Systemd)\(|\b(kernel|forwarding|commands)\.\w+\(", text), path.name


def test_each_role_gets_its_jobs():
    cluster = clusters.running(clusters.SPLIT)
    etcd, control_plane, agent = (set(Service(cluster[name]).jobs) for name in ("e1", "c1", "a1"))
    assert etcd == {
        host_settings.HostSettings,
        upkeep.Watchdog,
        following.Following,
        upkeep.Connections,
        upkeep.Metrics,
        backups.Snapshots,
        backups.Copies,
        backups.Proofs,
        revocations.Revocations,
    }
    of_agents = {package.Package, rollout.Upgrade, ephemeral.Return}
    assert control_plane == set(sync.JOBS) - {backups.Snapshots, backups.Proofs, *of_agents}
    of_servers = {dns.Spreader, backups.Copies, revocations.Revocations, ephemeral.Departures}
    assert agent == control_plane - of_servers | of_agents


def test_routes_follow_the_nodes_as_they_come_move_and_go(cluster, agent):
    for ip in ("192.0.2.9", "192.0.2.10"):
        add_node(cluster, "late", "10.42.9.0/24", ip)
        agent.turn(watch.Nodes, network.Peers)
        assert agent.network.routes == {"10.42.1.0/24": S1, "10.42.9.0/24": ip}
    cluster.api.send("DELETE", f"{kube.NODES}/late")
    agent.turn(watch.Nodes, network.Peers)
    assert (agent.network.routes, agent.shared.nodes) == ({"10.42.1.0/24": S1}, {"s1": S1, "a1": A1})


@pytest.mark.parametrize("ip", ["192.0.2.9 dev eth0", "fe80::1%eth0", "2001:db8::9"])
def test_a_node_without_a_usable_address_gets_no_route(cluster, agent, ip):
    add_node(cluster, "odd", "10.42.9.0/24", ip)
    agent.turn(watch.Nodes, network.Peers)
    assert "odd" in agent.shared.nodes
    assert agent.network.routes == {"10.42.1.0/24": S1}


@pytest.mark.parametrize("is_rejected", [False, True])
def test_a_watch_whose_revision_is_too_old_lists_again(cluster, agent, monkeypatch, is_rejected):
    def too_old(*_arguments):
        if is_rejected:
            raise kube.RejectedError(410, "too old")
        return [{"type": "ERROR"}]

    add_node(cluster, "late", "10.42.9.0/24", "192.0.2.9")
    monkeypatch.setattr(type(cluster.api), "watch", too_old)
    agent.jobs[watch.Nodes].attempt()
    assert "late" not in agent.shared.nodes
    agent.jobs[watch.Nodes].attempt()
    assert "late" in agent.shared.nodes


@pytest.mark.parametrize(
    ("damage", "kind"),
    [
        ({"port": None}, "pod_network"),
        ({"ranges": ()}, "pod_network"),
        ({"routes": {}}, "pod_network"),
        ({"switches_off": ["net.ipv4.ip_forward"]}, "kernel"),
        ({"dropping_chains": ["inet filter forward"], "generation": 1}, "forwarding"),
    ],
)
def test_the_pod_network_is_repaired_once_and_without_the_api(cluster, agent, damage, kind):
    cluster["s1"].power_off()
    whole = {name: getattr(agent.network, name) for name in damage if name != "generation"}
    vars(agent.network).update(damage)
    agent.turn(upkeep.PodNetwork, upkeep.PodNetwork)
    assert {name: getattr(agent.network, name) for name in whole} == whole
    assert agent.repairs == {kind: 1}


def test_rules_are_listed_only_after_they_have_changed(agent):
    agent.machine.host.pod_guard.tables, agent.network.dropping_chains = {}, ["inet filter forward"]
    agent.turn(network.Guard, upkeep.PodNetwork)
    assert agent.repairs == {}


def test_a_firewall_is_left_alone_for_just_as_long_as_it_is_the_operators(cluster):
    cluster.run(open_firewall=False).site()
    agent = Service(cluster["a1"])
    agent.network.dropping_chains = ["inet filter forward"]
    agent.turn(watch.Nodes, network.Peers, upkeep.PodNetwork)
    assert agent.network.dropping_chains == ["inet filter forward"]
    # The jobs of this service live on, while `site` starts the host's own.
    agent.turn(upkeep.PodNetwork)
    generation = agent.network.generation
    cluster.run(open_firewall=True).site()
    agent.network.dropping_chains, agent.network.generation = ["inet filter forward"], generation
    agent.turn(upkeep.PodNetwork)
    assert agent.network.dropping_chains == []


def test_kube_proxy_is_restarted_after_a_flush(agent):
    before = agent.machine.service(units.PROXY)
    agent.network.flush_rules()
    agent.turn(network.Guard, network.Guard, upkeep.PodNetwork, upkeep.PodNetwork)
    assert agent.network.masquerades([4])
    assert agent.machine.service(units.PROXY) not in (None, before)
    assert agent.repairs == {"pod_network": 1, "kube_proxy": 1}


def test_a_host_without_a_route_to_the_services_gets_one(agent, monkeypatch):
    monkeypatch.setattr(agent.machine.host.network, "has_route", lambda ip: bool(agent.network.service_routes))
    agent.turn(upkeep.PodNetwork, upkeep.PodNetwork)
    assert (agent.network.service_routes, agent.repairs) == (["10.43.0.0/16"], {"service_route": 1})


def test_only_pods_outside_the_nodes_new_range_are_restarted(cluster, agent, monkeypatch):
    ended = []
    monkeypatch.setattr(agent.machine.host.containers, "end_sandbox", lambda sandbox: not ended.append(sandbox))
    agent.network.sandboxes = {"old": ("10.42.2.0/24", "10.42.2.5"), "new": ("10.42.7.0/24", "10.42.7.5")}
    cluster.api.patch(f"{kube.NODES}/a1", {"spec": {"podCIDRs": ["10.42.7.0/24"]}})
    agent.turn(watch.Nodes, network.Peers, upkeep.PodNetwork)
    assert (agent.network.ranges, ended) == (("10.42.7.0/24",), ["old"])


def test_no_pod_is_restarted_before_the_nodes_range_is_known(cluster):
    agent = Service(cluster["a1"])
    agent.machine.host.containers.end_sandbox = pytest.fail
    agent.network.sandboxes = {"running": ("10.42.2.0/24", "10.42.2.5")}
    agent.turn(upkeep.PodNetwork)
    assert agent.repairs == {}


@pytest.mark.parametrize(
    ("name", "proxy", "port"), [("s1", "api", layout.API_PORT), ("c1", "etcd", layout.ETCD_PORT), ("s1", "etcd", None)]
)
def test_connections_to_a_sick_server_end_except_between_etcd_hosts(name, proxy, port):
    cluster = clusters.running(clusters.SPLIT if name == "c1" else clusters.STACKED)
    service, (well, sick) = Service(cluster[name]), list(cluster.inventory)[:2]
    network = service.machine.host.network
    for state, pause in (("UP,L7OK", 2.5), ("DOWN,L7TOUT", 0.25)):
        network.statistics = f"# pxname,svname,status,check_status\n{proxy},{well},UP,L7OK\n{proxy},{sick},{state}\n"
        assert service.jobs[upkeep.Connections].attempt() == pause
    assert network.ended == ([(cluster[sick].ip, port)] if port else [])


def test_metrics_are_served_for_as_long_as_monitoring_is_on(cluster):
    service, network = Service(cluster["a1"]), cluster["a1"].host.network
    service.shared.note_repair("kernel", "")
    cluster.run(monitoring=True).site()
    service.turn(upkeep.Metrics, upkeep.Metrics)
    assert b'kubekeel_repairs_total{kind="kernel"} 1\n' in network.metrics.page
    cluster.run(monitoring=False).site()
    service.turn(upkeep.Metrics)
    assert network.metrics is None


def test_a_snapshot_is_taken_when_it_is_due(cluster):
    service, disk = Service(cluster["s1"]), cluster["s1"].disk
    cluster.world.now += cluster.state("s1").config.settings.snapshot_interval
    service.turn(backups.Snapshots)
    taken = snapshots.listed(disk)
    cluster.world.sleep(5)
    service.turn(backups.Snapshots)
    assert taken and snapshots.listed(disk) == taken


def test_the_watchdog_is_fed_well_before_it_runs_out(cluster, agent):
    pause = agent.jobs[upkeep.Watchdog].attempt()
    assert cluster.world.now + 2 * pause < agent.machine.systemd.hangs_at


def test_the_ready_pods_of_coredns_are_followed(cluster, agent):
    cluster.api.patch("/api/v1/namespaces/kube-system/services/kube-dns", {"spec": {"clusterIPs": ["10.43.0.10"]}})
    agent.turn(dns.Endpoints)
    cluster.create(
        "EndpointSlice",
        "kube-system/kube-dns-1",
        metadata={"labels": {dns_detours.SERVICE_LABEL: "kube-dns"}},
        ports=[{"name": "dns", "port": 53, "protocol": "UDP"}],
        endpoints=[{"addresses": ["10.42.1.2"], "conditions": {"ready": True}, "nodeName": "s1"}],
    )
    assert agent.shared.dns_routes == {}
    agent.turn(dns.Endpoints)
    assert [pod.ip for pod in agent.shared.dns_routes["10.43.0.10"]] == ["10.42.1.2"]


def test_an_error_that_keeps_coming_is_logged_once(cluster, agent, caplog):
    cluster["s1"].power_off()
    assert [agent.jobs[watch.Nodes].attempt() for _ in range(3)] == [0.5] * 3
    assert [each.levelno for each in caplog.records] == [logging.WARNING]


def test_following_tries_again_at_once_after_waiting_for_a_playbook(cluster, agent, caplog):
    with cluster.world.running(agent.machine), node_lock.held(agent.machine.host):
        assert agent.jobs[following.Following].attempt() == 0
    with cluster.world.running(agent.machine):
        assert agent.jobs[following.Following].attempt() == 5
    assert not caplog.records


def test_the_service_ends_when_a_job_crashes(cluster, monkeypatch, caplog):
    monkeypatch.setattr(sync, "JOBS", (upkeep.Connections,))
    cluster["a1"].host.network.statistics = None
    with pytest.raises(KeelError, match="systemd starts this service again"):
        sync.main(cluster["a1"].host)
    assert "Leaving sick servers has crashed" in caplog.text


def test_only_a_change_of_the_nodes_wakes_the_job_for_the_peers(cluster, agent):
    assert not agent.shared.has_new_routes.is_set()
    add_node(cluster, "late", "10.42.9.0/24", "192.0.2.9")
    agent.turn(watch.Nodes)
    assert agent.shared.has_new_routes.is_set()
