"""A ServiceCIDR adds a range for Services."""

import json
import types
from dataclasses import replace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.backups import recovery
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.settings import ClusterSettings
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.network import guard
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.policy.rules import Rules
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote import kube
from ansible_collections.kubekeel.cluster.plugins.module_utils._node.jobs import job, upkeep

ADDED = "10.77.0.0/24"


def service_range(cidr):
    fields = {"metadata": {"name": "more"}, "spec": {"cidrs": [cidr]}}
    return {"apiVersion": "networking.k8s.io/v1", "kind": "ServiceCIDR", **fields}


def create(cluster, cidr):
    cluster.api.send("PATCH", kube.path_of(service_range(cidr)), service_range(cidr), "apply-patch+yaml")


def test_the_refusal_of_another_first_range_names_the_way(single):
    with pytest.raises(KeelError, match="create a ServiceCIDR"):
        single.run(service_cidr=ADDED).site()


def test_a_manifest_that_covers_the_pods_is_refused_and_status_finds_one_that_was_created(single, tmp_path):
    (tmp_path / "range.json").write_text(json.dumps(service_range("10.42.0.0/15")))
    with pytest.raises(KeelError, match=r"ServiceCIDR more covers the pods' range 10.42.0.0/16.*Nothing was changed"):
        single.run(manifests=[str(tmp_path / "range.json")]).site()
    create(single, f"{single.state('a1').node.ip}/32")
    (problem,) = single.run().status()["problems"]
    assert "ServiceCIDR more covers the address" in problem


def test_a_new_host_in_an_added_range_is_refused(single):
    ip = single.add("a2", "agent").host.system.addresses()[0].ip
    create(single, f"{ip}/32")
    single.settle()
    with pytest.raises(KeelError, match=f"{ip} of a2 is in {ip}/32"):
        single.run().site()


def test_containerd_reaches_an_added_range_without_its_proxy(single):
    create(single, ADDED)
    assert single.run().site().changes == {"s1": [], "a1": []}
    single.run(http_proxy="http://proxy.test:3128").site()
    assert any(f",{ADDED}," in text for text in single.state("a1").files.values() if "NO_PROXY=" in text)


@pytest.mark.parametrize("cni", ["builtin", "none"])
def test_a_host_without_a_default_route_gets_one_to_an_added_range(single, monkeypatch, cni):
    create(single, ADDED)
    host = single["a1"].host
    shared, state = job.Shared(host), single.state("a1")
    trust = replace(state.trust, settings=replace(state.trust.settings, cni=cni))
    shared.node_state = lambda: types.SimpleNamespace(node=state.node, config=state.config, trust=trust)
    shared.firewall.facts = replace(shared.firewall.facts, rules=Rules(service_ranges=(ADDED,) * (cni == "builtin")))
    monkeypatch.setattr(host.system, "routes", tuple)
    # The range may enclose an earlier one, whose route covers its first address.
    monkeypatch.setattr(host.network, "has_route", lambda ip: ip != "10.77.0.254")
    upkeep.PodNetwork(host, shared).turn()
    assert host.pod_network.service_routes == [ADDED]


def test_an_added_range_is_closed_to_outsiders_unless_it_covers_the_node():
    facts = guard.Facts("192.0.2.1", ClusterSettings(), rules=Rules(service_ranges=(ADDED, "192.0.2.0/24")))
    assert (ADDED in str(guard.tables(facts)), "192.0.2.0/24" in str(guard.tables(facts))) == (True, False)


def test_a_recovered_service_keeps_its_address_only_in_a_range_of_the_cluster():
    service = {"spec": {"clusterIP": "10.77.0.5", "clusterIPs": ["10.77.0.5"], "ports": []}}
    assert recovery.with_free_addresses(service, (), ["10.43.0.0/16", ADDED]) == (service, "")
    moved, remark = recovery.with_free_addresses(service, (), ["10.43.0.0/16"])
    assert (moved, "10.77.0.5 is in no ServiceCIDR" in remark) == ({"spec": {"ports": []}}, True)
