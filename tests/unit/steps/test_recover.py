"""One namespace comes back from a snapshot, into the running cluster."""

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from fakes import kube
from fakes.cluster import SINGLE, running

SHOP = "/api/v1/namespaces/shop"
DEFINITION = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets"


def service(ip, port):
    return {"selector": {"app": "web"}, "clusterIP": ip, "clusterIPs": [ip], "ports": [{"port": 80, "nodePort": port}]}


def volume(cluster, name, claim):
    spec = {"claimRef": {"namespace": "shop", "name": claim, "uid": "old"}}
    document = {"metadata": {"name": name}, "spec": spec}
    cluster.api.send("PATCH", f"/api/v1/persistentvolumes/{name}", document, "apply-patch+yaml")


@pytest.fixture
def shop(single):
    """The namespace is deleted, and `shop.snapshot` is from before."""
    create, owned = single.create, {"ownerReferences": [{"kind": "Owner"}]}
    versions = [{"name": "v1", "served": True, "storage": True}]
    spec = {"group": "example.com", "versions": versions, "names": {"plural": "widgets", "kind": "Widget"}}
    definition = {"metadata": {"name": "widgets"}, "spec": {**spec, "scope": "Namespaced"}}
    single.api.send("PATCH", DEFINITION, definition, "apply-patch+yaml")
    create("Namespace", "shop", metadata={"labels": {"team": "a"}})
    create("Secret", "shop/password", data={"word": "aGlkZGVu"}, metadata={"uid": "old"})
    create("ConfigMap", "shop/settings", data={"a": "1"})
    create("Widget", "shop/blue", apiVersion="example.com/v1", spec={"size": 3})
    create("Service", "shop/web", spec=service("10.43.0.50", 30080))
    create("Service", "shop/other", spec=service("10.43.0.51", 30081))
    for name, metadata in (("kept", owned), ("gone", {}), ("passed", {})):
        create("PersistentVolumeClaim", f"shop/{name}", spec={"volumeName": f"of-{name}"}, metadata=metadata)
    create("Pod", "shop/owned", spec={}, metadata=owned)
    create("Pod", "shop/bare", spec={"nodeName": "a1"})
    create("Job", "shop/done", spec={"template": {}}, status={"conditions": [{"type": "Complete", "status": "True"}]})
    create("Secret", "elsewhere")
    single.snapshot = single.run().snapshot()
    single.etcd.write({key: None for key in single.etcd.read("/registry/") if "/shop" in key or "elsewhere" in key})
    volume(single, "of-kept", "kept")
    volume(single, "of-passed", "somebody-elses")
    create("Service", "thief", spec=service("10.43.0.51", 30999))
    return single


def names(entries):
    return {f"{each['kind']}/{each['name']}" for each in entries}


def test_a_deleted_namespace_comes_back(shop):
    before, run = shop.etcd.read("/registry/"), shop.run()
    found, get = run.recover(shop.snapshot, "shop"), shop.api.get
    assert (names(found["left_out"]), found["not_made"]) == ({"Pod/owned", "Job/done"}, [])
    assert get(SHOP)["metadata"]["labels"] == {"team": "a"}
    secret = get(f"{SHOP}/secrets/password")
    assert (secret["data"], "uid" in secret["metadata"]) == ({"word": "aGlkZGVu"}, False)
    assert get("/apis/example.com/v1/namespaces/shop/widgets/blue")["spec"] == {"size": 3}
    assert get(f"{SHOP}/services/web")["spec"] == service("10.43.0.50", 30080)
    assert get(f"{SHOP}/services/other")["spec"] == {
        "selector": {"app": "web"},
        "ports": [{"port": 80, "nodePort": 30081}],
    }
    assert get(f"{SHOP}/pods/bare")["spec"] == {}
    claims = {each["metadata"]["name"]: each["spec"] for each in shop.api.items(f"{SHOP}/persistentvolumeclaims")}
    assert claims == {"kept": {"volumeName": "of-kept"}, "gone": {}, "passed": {}}
    assert "PersistentVolumeClaim gone (WITHOUT ITS DATA" in run.said
    assert "Service other (10.43.0.51 is taken" in run.said
    changed = {key for key, entry in shop.etcd.read("/registry/").items() if before.get(key) != entry}
    assert {key for key in changed if "/shop" not in key} == {"/registry/persistentvolumes/of-kept"}
    assert get("/api/v1/persistentvolumes/of-kept")["spec"]["claimRef"] == {"namespace": "shop", "name": "kept"}
    assert not shop["s1"].disk.exists(layout.DRILL)


def test_a_dry_run_lists_the_same_and_makes_nothing(shop):
    before = shop.etcd.read("/registry/")
    dry = shop.run(check_mode=True).recover(shop.snapshot, "shop")
    assert shop.etcd.read("/registry/") == before
    assert dry == shop.run().recover(shop.snapshot, "shop")


def test_only_what_is_missing_is_made_and_nothing_is_overwritten(shop):
    shop.run().recover(shop.snapshot, "shop")
    shop.api.patch(f"{SHOP}/configmaps/settings", {"data": {"a": "2"}})
    shop.api.send("DELETE", f"{SHOP}/secrets/password")
    shop.create("Secret", "shop/newer")
    assert names(shop.run().recover(shop.snapshot, "shop")["made"]) == {"Secret/password"}
    assert shop.api.get(f"{SHOP}/configmaps/settings")["data"] == {"a": "2"}
    assert shop.api.get(f"{SHOP}/secrets/newer")


@pytest.mark.parametrize("check_mode", [False, True])
def test_what_cannot_be_made_is_listed_and_fails_the_run_after_the_rest(shop, check_mode):
    shop.run().recover(shop.snapshot, "shop")
    refused = shop.create("ConfigMap", "shop/refused", annotation=kube.REFUSED)
    snapshot = shop.run().snapshot()
    for path in (refused, DEFINITION, "/apis/example.com/v1/namespaces/shop/widgets/blue", f"{SHOP}/pods/bare"):
        shop.api.send("DELETE", path)
    lines = r"(?s)Pod bare.*COULD NOT MAKE: ConfigMap refused .*denied.*Widget.example.com blue .*no longer serves"
    with pytest.raises(KeelError, match=lines):
        shop.run(check_mode=check_mode).recover(snapshot, "shop")


def test_refusals(shop):
    with pytest.raises(KeelError, match="has no namespace shpo"):
        shop.run().recover(shop.snapshot, "shpo")
    with pytest.raises(KeelError, match="keel_recover_namespace is not set"):
        shop.run().recover(shop.snapshot, None)
    with pytest.raises(KeelError, match="is of another cluster"):
        shop.run().recover(running(SINGLE, pod_cidr="10.50.0.0/16").run().snapshot(), "shop")
    shop.create("Namespace", "shop", metadata={"deletionTimestamp": "now"})
    with pytest.raises(KeelError, match="is still being deleted"):
        shop.run().recover(shop.snapshot, "shop")
