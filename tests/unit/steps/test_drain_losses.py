import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules.evictions import SAFE_TO_EVICT
from fakes.cluster import running
from fakes.disk import Directory, Link

WAYS = {
    "reboot": lambda node: ("maintenance", {"node": node["name"], "state": "started"}),
    "maintain": lambda node: ("maintenance", {"node": node["name"], "state": "started", "tasks": "t"}),
    "upgrade": lambda node: ("maintenance", {"node": node["name"], "state": "started", "pods_only": True}),
    "drain to remove": lambda node: ("removal", {"nodes": [node], "state": "drained"}),
    "remove": lambda node: ("removal", {"nodes": [node]}),
}


def with_volume(cluster, name, content, node="a1", owner="ReplicaSet", medium=None, **fields):
    volume = {"name": "scratch", "emptyDir": {"medium": medium} if medium else {}}
    path = cluster.pod(name, node, owner, spec={"volumes": [volume]}, **fields)
    uid = cluster.api.get(path)["metadata"]["uid"]
    folder = f"{layout.KUBELET_DATA}/pods/{uid}/volumes/kubernetes.io~empty-dir/scratch"
    cluster[node].disk.put(folder, Directory())
    for entry, value in content.items():
        cluster[node].disk.put(f"{folder}/{entry}", value)
    return path, folder


def look(cluster, name):
    return {"name": name, "filled_volumes": cluster[name].module("node_info").values["node"]["filled_volumes"]}


def take_out(cluster, way, **more):
    node = look(cluster, "a1")
    module, arguments = WAYS[way](node)
    seen = {"filled_volumes": node["filled_volumes"]} if module == "maintenance" else {}
    return cluster["s1"].module(module, **arguments, **seen, **more)


@pytest.mark.parametrize("way", WAYS)
def test_data_in_an_empty_dir_stops_every_drain_until_it_may_go(single, way):
    path, _ = with_volume(single, "cache", {"deep/down/file": "x"})
    other = single.pod("other", "a1", "ReplicaSet")
    with pytest.raises(KeelError, match="default/cache on a1: its emptyDir scratch holds data"):
        take_out(single, way)
    assert (single.cordoned(), bool(single.api.get(path)), bool(single.api.get(other))) == (set(), True, True)
    assert take_out(single, way, drain_discard=True).changes


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("owners", [[], [{"kind": "ConfigMap"}]], ids=["no owner", "an owner that is no controller"])
def test_a_pod_without_a_controller_is_never_lost(single, way, owners):
    path, _ = with_volume(single, "alone", {"file": "x"}, metadata={"ownerReferences": owners})
    if way == "upgrade":
        take_out(single, way)
    else:
        with pytest.raises(KeelError, match="default/alone on a1: no controller would bring it back; its emptyDir"):
            take_out(single, way)
    assert single.api.get(path)


def test_what_is_no_loss_stops_nothing(single):
    data = {"file": "x"}
    with_volume(single, "empty", {})
    with_volume(single, "sub-paths", {"a/b": Directory()})
    with_volume(single, "memory", data, medium="Memory")
    with_volume(single, "daemon", data, owner="DaemonSet")
    with_volume(single, "finished", data, owner=None, status={"phase": "Succeeded"})
    with_volume(single, "allowed", data, owner=None, metadata={"annotations": {SAFE_TO_EVICT: "true"}})
    with_volume(single, "static", data, owner=None, annotation="kubernetes.io/config.mirror")
    take_out(single, "drain to remove")
    left = {pod["metadata"]["name"] for pod in single.api.items("/api/v1/pods", fieldSelector="spec.nodeName=a1")}
    assert left == {"daemon", "finished", "static"}


def test_one_refusal_names_the_pods_of_all_nodes(cluster):
    with_volume(cluster, "linked", {"link": Link("/")}, "s1")
    with_volume(cluster, "forbidden", {"file": ""}, metadata={"annotations": {SAFE_TO_EVICT: "false"}})
    cluster.pod("alone", "s3")
    with pytest.raises(KeelError) as refusal:
        cluster["s2"].module("drain_check", nodes=[look(cluster, name) for name in cluster.inventory])
    named = [line.partition(":")[0] for line in str(refusal.value).splitlines() if line.startswith("- ")]
    assert named == ["- default/linked on s1", "- default/alone on s3", "- default/forbidden on a1"]


def test_without_a_look_at_the_disk_only_a_new_measurement_of_the_kubelet_counts(single):
    _, folder = with_volume(single, "cache", {})
    single["s1"].module("drain_check", nodes=[{"name": "a1"}])
    single["a1"].disk.put(f"{folder}/file", "written since the last measurement")
    with pytest.raises(KeelError, match="its emptyDir scratch holds data"):
        single["s1"].module("drain_check", nodes=[{"name": "a1"}])


def test_a_dead_host_is_removed_and_what_it_took_along_is_told(single):
    with_volume(single, "cache", {"file": "x"})
    single["a1"].power_off()
    outcome = single["s1"].module("removal", nodes=[{"name": "a1"}])
    assert "default/cache on a1" in outcome.warnings[0]
    assert single.api.node("a1") is None


def test_a_stopped_kubelet_does_not_make_its_data_free_to_delete(single):
    with_volume(single, "cache", {"file": "x"})
    single["a1"].systemd.act("stop", ["kubekeel-kubelet.service"])
    with pytest.raises(KeelError, match="default/cache on a1"):
        take_out(single, "drain to remove")


def test_a_replacement_on_the_same_node_does_not_hold_the_drain(single):
    path = single.pod("pinned", "a1", "StatefulSet")
    single.world.after_second = lambda: single.api.get(path) or single.pod("pinned", "a1", "StatefulSet")
    first = single.api.get(path)["metadata"]["uid"]
    take_out(single, "reboot", drain_timeout="20s")
    assert single.api.get(path)["metadata"]["uid"] != first


@pytest.mark.parametrize(("hosts", "name"), [("s1=server s2=server", "s2"), ("s1=server a1=agent", "a1")])
def test_a_node_that_is_to_run_no_pods_keeps_them_until_they_may_go(hosts, name):
    cluster = running(hosts)
    path = cluster.pod("alone", name)
    cluster.inventory[name] = "etcd"
    with pytest.raises(KeelError, match=f"default/alone on {name}"):
        cluster.run().site()
    assert cluster.api.get(path)
