"""An operator who has read no caveat loses no pod, no data and no setting."""

import re

from harness import lab, wait_for
from harness.cluster import SAFE_TO_EVICT, changed, each, is_blank, pids
from harness.scratch import deployment, pod_spec

HOSTS = ("s1", "s2", "s3", "a1")


def uids(cluster):
    return {pod["metadata"]["uid"] for pod in cluster.get("pods")["items"]}


def named(output):
    return set(re.findall(r"default/([a-z]+)\S* on", output))


def test_a_drain_that_would_lose_something_touches_no_node(cluster):
    alone = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "alone"}, "spec": pod_spec("a1")}
    cluster.apply(
        deployment("full", pod_spec("a1", "echo kept >/scratch/file")),
        deployment("empty", pod_spec("a1")),
        deployment("memory", pod_spec("a1", "touch /scratch/file", "Memory")),
        alone,
    )
    wait_for("four pods", lambda: cluster.kubectl("get", "pods").count("Running") == 4, 120)
    before, processes = uids(cluster), pids(*HOSTS)
    given = {"keel_maintenance_tasks": str(cluster.file([{"ping": None}])), "keel_confirm": cluster.name}
    for playbook in ("reboot", "maintain", "remove_node"):
        assert named(cluster.refused(playbook, keel_nodes=["s3", "a1"], **given)) == {"full", "alone"}
    assert named(cluster.refused("reboot", "--check")) == {"full", "alone"}
    assert (uids(cluster), pids(*HOSTS)) == (before, processes)
    assert "SchedulingDisabled" not in cluster.kubectl("get", "nodes")
    assert cluster.kubectl("exec", "deployment/full", "--", "cat", "/scratch/file") == "kept\n"


def test_the_kubelet_tells_of_a_node_that_ssh_does_not_reach(cluster):
    output = cluster.refused(
        "remove_node", inventory=cluster.inventory_of(server="s1 s2 s3"), keel_nodes="a1", keel_confirm=cluster.name
    )
    assert named(output) == {"full", "alone"}
    assert "its emptyDir scratch holds data" in output


def test_what_may_go_goes_and_a_pod_that_comes_back_to_the_node_holds_no_drain(cluster):
    cluster.kubectl("annotate", "pod", "alone", f"{SAFE_TO_EVICT}=true")
    assert named(cluster.refused("reboot", "--limit", "a1")) == {"full"}
    cluster.play("reboot", "--limit", "a1", keel_drain_discard=True, keel_drain_timeout="60s")
    cluster.kubectl("delete", "deployments,pods", "--all", "--wait=false")


def test_maintain_does_a_node_again_when_an_included_file_was_corrected(cluster):
    included = cluster.file([{"shell": "echo first >>/root/visits; test $(hostname) != a1"}])
    tasks = str(cluster.file([{"include_tasks": included.name}]))
    cluster.refused("maintain", "--limit", "s3,a1", keel_maintenance_tasks=tasks)
    included.write_text("- shell: test -e /run/kubekeel-maintenance && echo second >>/root/visits\n")
    cluster.play("maintain", "--limit", "s3,a1", keel_maintenance_tasks=tasks)
    assert set(each(["s3", "a1"], "cat /root/visits").values()) == {"first\nsecond\n"}


def test_site_drops_no_setting_unasked(cluster):
    given = {
        "keel_node_taints": ["own=yes:PreferNoSchedule"],
        "keel_snapshot_interval": "1h",
        "keel_tls_sans": "api.example.com",
        "keel_registry_auth": {"registry.example.com": {"username": "nodes", "password": "a-hidden-password"}},
    }
    cluster.play("site", **given)
    before = pids(*HOSTS)
    output = cluster.refused("site", "-vvv")
    for line in ("keel_node_taints on a1, s1, s2, s3", "keel_snapshot_interval on s1, s2, s3", *given):
        assert line in output
    assert "a-hidden-password" not in output
    assert (changed(output), pids(*HOSTS)) == (set(), before)
    assert cluster.get("node", "a1")["spec"]["taints"]
    cluster.play("site", "--limit", "a1", keel_node_taints="", keel_registry_auth=None)
    assert "taints" not in cluster.get("node", "a1")["spec"]
    assert "Back to its default" in cluster.play("site", keel_confirm=cluster.name)


def test_a_node_for_which_no_pod_range_is_left_does_not_join(cluster):
    lab.up("a2")
    for agents in ("a1 a2", "a2"):
        output = cluster.refused(
            "site", "--limit", "a2", inventory=cluster.inventory_of(server="s1 s2 s3", agent=agents)
        )
        assert "The pod range 10.42.0.0/22" in output
    assert is_blank("a2")
    assert "a2" not in cluster.kubectl("get", "nodes")
