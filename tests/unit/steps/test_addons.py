import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.addons import catalog
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.addons import installing, trials
from fakes.addons import LONG_AGO, Programs
from fakes.cluster import Cluster

ALL = {"addons": "all", "load_balancer_addresses": "198.51.100.1-198.51.100.9"}
POOL = "/apis/metallb.io/v1beta1/namespaces/metallb-system/ipaddresspools/default"
CLASSES = "/apis/storage.k8s.io/v1/storageclasses"
RECIPE = {
    **{"name": "traefik", "chart": "traefik", "repo": "https://traefik.github.io/charts", "version": "41.3.0"},
    **{"namespace": "traefik", "values": {"deployment": {"kind": "DaemonSet"}}},
}


@pytest.fixture
def programs(single, monkeypatch):
    monkeypatch.setattr(trials, "SECONDS", 2)
    return Programs(single, monkeypatch)


def releases(cluster):
    return cluster["s1"].host.helm.releases


def test_they_come_before_the_charts_are_proved_once_and_then_rest(single, programs):
    given = {**ALL, "charts_shop": [{"name": "shop", "chart": "oci://example.com/shop"}]}
    assert "install the release traefik/traefik" in single.run(**given, check_mode=True).site().changes["s1"]
    assert not releases(single)
    assert "These add-ons work: storage, metrics, load_balancer, ingress." in single.run(**given).site().said
    assert list(releases(single)) == ["local-path-provisioner", "metrics-server", "metallb", "traefik", "shop"]
    assert single.api.get(POOL)["spec"]["addresses"] == [ALL["load_balancer_addresses"]]
    assert not single.api.get("/api/v1/namespaces/metallb-system/services/kubekeel-trial")
    assert single.run(**given).site().changes == {"s1": [], "a1": []}
    assert programs.served == ["volume", "address"]
    single.api.send("DELETE", "/api/v1/namespaces/traefik/serviceaccounts/traefik")
    single.api.send("DELETE", "/api/v1/namespaces/traefik/pods/traefik-speaker")
    single.api.send("DELETE", "/api/v1/namespaces/traefik/pods/traefik-controller")
    assert single.run(**given).site().changes["s1"] == ["upgrade the release traefik/traefik"]


def test_status_names_what_does_not_work(single, programs):
    single.run(**ALL).site()
    assert single.run().status()["problems"] == []
    programs.faults = {"route", "a1", "firewall"}
    single.api.send("DELETE", f"{CLASSES}/local-path")
    said = "\n".join(single.run().status()["problems"])
    assert all(each in said for each in ("StorageClass is gone", "no metrics of a1", "7946", "the status 404"))
    programs.faults = set()
    service = {"metadata": {"name": "db", "namespace": "default", "creationTimestamp": LONG_AGO}, "status": {}}
    programs.put("/api/v1/namespaces/default/services", {**service, "spec": {"type": "LoadBalancer"}})
    assert "load_balancer: default/db" in "".join(single.run().status()["notices"])


@pytest.mark.parametrize(
    ("name", "fault", "said"),
    [("storage", "helper", "busybox"), ("load_balancer", "pool", "no address"), ("metrics", "api", "503")],
)
def test_site_fails_until_it_works(single, programs, name, fault, said):
    programs.faults = {fault}
    for _ in range(2):
        with pytest.raises(KeelError, match=f"{name} does not work.*{said}"):
            single.run(**{**ALL, "addons": name}).site()


def test_forgotten_variables_take_nothing_away_and_a_removal_keeps_claims(single, programs):
    single.run(addons="all", addon_values={"ingress": {"env": "hush"}}).site()
    with pytest.raises(KeelError, match="keel_addons of the whole cluster"):
        single.run().site()
    assert "keeps the values" in "".join(single.run(addons="all").site().warnings)
    assert [each["values"]["env"] for each in releases(single)["traefik"]] == ["hush"]
    assert catalog.VOLUMES in "".join(single.run(addons="ingress", addon_values={}).site().warnings)
    assert (list(releases(single)), "env" in programs.charts["traefik"].values) == (["traefik"], False)
    path = "/api/v1/namespaces/local-path-storage/{}/local-path-provisioner"
    assert [bool(single.api.get(path.format(kind))) for kind in ("serviceaccounts", "persistentvolumeclaims")] == [0, 1]
    single.run(addons="none", charts=[RECIPE]).site()
    assert len(releases(single)["traefik"]) == 3


def test_a_recipes_release_is_taken_over_without_losing_values(single, programs):
    recipe = {**RECIPE, "values": {**RECIPE["values"], "persistence": {"enabled": True}}}
    programs.put("/api/v1/namespaces", {"metadata": {"name": "traefik"}})
    single.run(charts=[recipe]).site()
    with pytest.raises(KeelError, match="also the add-on ingress"):
        single.run(charts=[recipe], addons="ingress").site()
    with pytest.raises(KeelError, match=r"values: persistence\.enabled\. Put"):
        single.run(addons="ingress").site()
    single.run(addons="ingress", addon_values={"ingress": {"persistence": {"enabled": True}}}).site()
    assert len(releases(single)["traefik"]) == 2


def test_what_the_cluster_has_comes_first(single, programs):
    programs.faults = {"web server"}
    with pytest.raises(KeelError, match="already answers at a1:80, s1:80"):
        single.run(addons="all").site()
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    programs.put(CLASSES, {"metadata": {"name": "local-path", "annotations": default}})
    with pytest.raises(KeelError, match="its own, with the StorageClass local-path"):
        single.run(addons="storage").site()
    assert not releases(single)
    single.run(addons="storage", addon_values={"storage": {"storageClass": {"name": "ours"}}}).site()
    assert programs.charts["local-path-provisioner"].values["storageClass"] == {"name": "ours", "defaultClass": False}


def test_the_pool_is_checked_before_anything_changes(single):
    for addresses, said in (
        ("", "needs keel_load_b"),
        (single["a1"].ip, "an address of a1"),
        ("10.43.1.0/28", "service_cidr"),
        ("2001:db8::1", "no IPv6"),
    ):
        with pytest.raises(KeelError, match=said):
            single.run(addons="load_balancer", load_balancer_addresses=addresses).site()
    assert single.record.settings.addons == ()


def test_a_node_that_leaves_keeps_its_volumes_and_says_where(single, programs):
    path = f"{catalog.VOLUMES}/pvc-1"
    single["a1"].disk.put(f"{path}/data", b"orders")
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["a1"]}]}
    spec = {"hostPath": {"path": path}, "claimRef": {"namespace": "shop", "name": "db"}}
    spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
    programs.put("/api/v1/persistentvolumes", {"metadata": {"name": "pvc-1"}, "spec": spec})
    values = {"storage": {"nodePathMap": [{"node": catalog.OTHER_NODES, "paths": ["/srv/more"]}]}}
    run = single.run(addon_values=values).remove_node("a1")
    assert f"stays on a1: {path} (shop/db)" in "".join(run.warnings)
    assert all(f"stays in {each} on a1" in run.said for each in (catalog.VOLUMES, "/srv/more"))
    assert single["a1"].disk.read(f"{path}/data") == "orders"


def test_a_restore_without_the_variables_keeps_them(single, programs):
    single.run(addons="ingress").site()
    single.run().restore(single.run().snapshot())
    assert (single.record.settings.addons, list(releases(single))) == (("ingress",), ["traefik"])


def test_they_wait_for_another_pod_network_and_then_precede_the_other_charts(monkeypatch):
    cluster, ready = Cluster("s1=server a1=agent", cni="none", addons="metrics"), installing._names
    Programs(cluster, monkeypatch)
    monkeypatch.setattr(installing, "_names", lambda nodes: ready(nodes) if "net" in releases(cluster) else set())
    assert "wait for a pod network" in "".join(cluster.run().site().warnings)
    shop, net = ([{"name": name, "chart": f"oci://example.com/{name}"}] for name in ("shop", "net"))
    cluster.run(charts=shop, charts_network=net).site()
    assert list(releases(cluster)) == ["net", "metrics-server", "shop"]
