import json
from dataclasses import replace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import coredns
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from fakes.kube import STARTING

SERVICE = "/api/v1/namespaces/kube-system/services/kube-dns"
CONFIG = "/api/v1/namespaces/kube-system/configmaps/coredns"
DEPLOYMENT = "/apis/apps/v1/namespaces/kube-system/deployments/coredns"


def ports(cluster):
    """Those that the Service sends to, and those that the pods' Corefile listens on."""
    (container,) = cluster.api.get(DEPLOYMENT)["spec"]["template"]["spec"]["containers"]
    text = cluster.api.get(CONFIG)["data"][container["args"][1].rpartition("/")[2]]
    return cluster.api.get(SERVICE)["spec"]["ports"][0]["targetPort"], {
        port for port in (53, 1053) if f".:{port} " in text
    }


def give_back(cluster, *paths):
    for path in paths:
        cluster.api.patch(path, {"metadata": {"annotations": {"kubekeel.cluster/from-manifests": None}}})


def test_objects_on_another_port_move_to_53_once_they_are_ours(single):
    old = coredns.Spec(single.record.settings, (), node_resolves=False, port=1053)
    single["s1"].module("cluster_config", manifests=json.dumps(coredns.objects(old)))
    give_back(single, SERVICE, CONFIG, DEPLOYMENT)
    assert ports(single) == (1053, {1053})
    single["s1"].module("cluster_config")
    assert ports(single) == (53, {53})


def starting_pod(cluster, node):
    return cluster.create(
        "Pod",
        f"kube-system/coredns-{node}",
        metadata={"labels": {"k8s-app": "kube-dns"}, "annotations": {STARTING: ""}},
        spec={"nodeName": node, "containers": [{"image": "any"}]},
        status={},
    )


def test_a_pod_on_a_lost_node_does_not_hold_the_rollout(single):
    pod = starting_pod(single, "a1")
    single["a1"].power_off()
    single["s1"].module("cluster_config")
    assert single.api.get(pod) is None


def test_a_pod_on_a_live_node_is_waited_for_and_kept(single):
    pod = starting_pod(single, "a1")
    with pytest.raises(KeelError, match="CoreDNS is not available"):
        single["s1"].module("cluster_config")
    assert single.api.get(pod)


def test_an_operators_corefile_keeps_its_port_and_the_variables_warn(single):
    single.run(dns_upstreams="192.0.2.53").site()
    theirs = coredns.config_map({"Corefile": ".:1053 {\n}\n"})
    outcome = single["s1"].module("cluster_config", manifests=json.dumps([theirs]))
    assert ports(single) == (1053, {1053})
    assert "keel_dns_upstreams has no effect" in outcome.warnings[0]


def test_the_variables_reach_the_corefile(single):
    zones = {"Corp.Example.": "192.0.2.1, [2001:db8::1]:5353"}
    single.run(dns_upstreams=["192.0.2.53:54"], dns_stub_zones=zones, dns_replicas="4").site()
    text = single.api.get(CONFIG)["data"]["Corefile"]
    assert "forward . 192.0.2.53:54 {\n" in text
    assert "forward . 192.0.2.1 [2001:db8::1]:5353 {\n" in text.partition("corp.example:53 {")[2]
    assert single.api.get(DEPLOYMENT)["spec"]["replicas"] == 4


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"dns_stub_zones": {"cluster.local": "192.0.2.1"}}, "would hide cluster.local"),
        ({"dns_stub_zones": {"corp.example": []}}, "no name server for corp.example"),
        ({"dns_upstreams": "10.43.0.10"}, "it would ask itself"),
        ({"dns_servers": "192.0.2.53, 10.43.0.10"}, "keel_dns_servers has 10.43.0.10, .* it would ask itself"),
        ({"dns_stub_zones": {"corp.example": "10.42.1.7:53"}}, "it would ask itself"),
        ({"dns_upstreams": "127.0.0.53"}, "other hosts cannot reach"),
        ({"dns_upstreams": "dns.example.com {"}, "not an IP address"),
    ],
)
def test_settings_that_would_break_it_are_refused(single, settings, said):
    with pytest.raises(KeelError, match=said):
        single.run(**settings).site()


@pytest.mark.parametrize(
    ("files", "port"),
    [
        ({"Corefile": ".:53 {\n forward . 10.0.0.2:1053\n}\n"}, 53),
        ({"Corefile": "# It was .:1053 {\n. {\n cache 10530\n}\n"}, 53),
        ({"Corefile": ".\nforward . 10.0.0.2:1053\n"}, 53),
        ({"Corefile": ".:53 {\n}\n", "Corefile-old": ".:1053 {\n}\n"}, 53),
        ({"Corefile": "corp.example:1053 {\n}\ncluster.local. {\n}\n"}, 53),
        ({"Corefile": 'tls://.:1053 {\n log . "{ # {remote}"\n}\n.:53 {\n}\n'}, 53),
        ({"Corefile": "\ufeff(common) {\r\n cache\r\n}\r\ndns://.:1053\r\n{\r\n import common\r\n}\r\n"}, 1053),
        ({"Corefile": "corp.example:53,\n  .:5353 {\n}\n"}, 5353),
        ({"Corefile": "import /etc/coredns/*.server\n", "main.server": ".:1053 {\n}\n"}, 1053),
    ],
)
def test_the_service_sends_to_where_an_operators_corefile_listens(single, files, port):
    single["s1"].module("cluster_config", manifests=json.dumps([coredns.config_map(files)]))
    assert single.api.get(SERVICE)["spec"]["ports"][0]["targetPort"] == port


@pytest.mark.parametrize("port", [53, 1053, 5353])
@pytest.mark.parametrize("make", [coredns.deployment, coredns.service])
def test_our_objects_take_the_port_of_an_operators_deployment_or_service(single, make, port):
    settings = replace(single.record.settings, coredns_image="registry.example:1053/coredns:1")
    theirs = make(coredns.Spec(settings, (), node_resolves=False, port=port))
    theirs["spec"]["minReadySeconds" if make is coredns.deployment else "externalName"] = "1053"
    single["s1"].module("cluster_config", manifests=json.dumps([theirs]))
    assert single.api.get(SERVICE)["spec"]["ports"][0]["targetPort"] == port
    assert single.api.get(CONFIG)["data"]["Corefile"].startswith(f".:{port} ")


def test_an_operators_new_corefile_is_there_before_the_pods_that_read_it(single):
    seen = {}

    def note(kind):
        template = json.dumps(single.api.get(DEPLOYMENT)["spec"]["template"])
        seen.setdefault(template, single.api.get(CONFIG)["data"]["Corefile"])

    note("api")
    single.world.after_write = lambda kind: kind == "api" and note(kind)
    texts = [".:5353 {\n}\n", ".:5353 {\n cache\n}\n"]
    for text in texts:
        single["s1"].module("cluster_config", manifests=json.dumps([coredns.config_map({"Corefile": text})]))
    assert list(seen.values())[1:] == texts


def test_an_operators_corefile_outlives_its_manifest_until_it_is_given_back(single):
    theirs = coredns.config_map({"Corefile": ".:1053 {\n}\n"})
    single["s1"].module("cluster_config", manifests=json.dumps([theirs]))
    assert not single["s1"].module("cluster_config").changes
    assert (single.api.get(CONFIG)["data"], ports(single)) == (theirs["data"], (1053, {1053}))
    give_back(single, CONFIG)
    single["s1"].module("cluster_config")
    assert ports(single) == (53, {53})
