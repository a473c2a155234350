"""`maintain`, kubeconfigs for people, and whom a refusal is charged to."""

import base64
import re
import subprocess

import yaml

from harness import lab
from harness.cluster import each

NODES = ("s1", "a1", "a2")
TASKS = [
    {"name": "Note the visit", "ansible.builtin.shell": "echo {{ ansible_facts.distribution }} >>/root/visits"},
    {"name": "Patch", "ansible.builtin.command": "test ! -e /root/broken"},
]


def cordoned(cluster):
    return {node["metadata"]["name"] for node in cluster.get("nodes")["items"] if node["spec"].get("unschedulable")}


def failed(output):
    return set(re.findall(r"^(\S+)\s+: ok=.* failed=[1-9]", output, re.MULTILINE))


def test_maintain_stops_at_a_failure_keeps_its_cordon_and_resumes(cluster):
    tasks, boots = cluster.file(TASKS), each(NODES, "systemctl show -P UserspaceTimestampMonotonic")
    lab.ssh("a1", "touch /root/broken /run/reboot-required")
    output = cluster.refused("maintain", keel_maintenance_tasks=str(tasks))
    assert failed(output) == {"a1"}
    assert each(NODES, "cat /root/visits; true") == {"s1": "Debian\n", "a1": "Debian\n", "a2": ""}
    assert "a1 is in maintenance" in cluster.play("site")
    assert cordoned(cluster) == {"a1"}

    lab.ssh("a1", "rm /root/broken")
    output = cluster.play("maintain", keel_maintenance_tasks=str(tasks))
    assert "An unfinished run had already done s1." in output
    assert each(NODES, "wc -l </root/visits") == {"s1": "1\n", "a1": "2\n", "a2": "1\n"}
    after = each(NODES, "systemctl show -P UserspaceTimestampMonotonic")
    assert [node for node in NODES if boots[node] != after[node]] == ["a1"]
    assert cordoned(cluster) == set()


def test_the_next_maintenance_starts_anew_and_a_failure_spares_the_rest_of_its_batch(cluster):
    lab.ssh("a2", "touch /root/broken")
    output = cluster.refused("maintain", keel_maintenance_tasks=str(cluster.file(TASKS)), keel_maintenance_batch=2)
    assert each(NODES, "wc -l </root/visits") == {"s1": "2\n", "a1": "3\n", "a2": "2\n"}
    assert (failed(output), cordoned(cluster)) == ({"a2"}, {"a2"})
    cluster.kubectl("uncordon", "a2")


def test_a_persons_kubeconfig_has_their_name_their_rights_and_a_short_life(cluster):
    path = cluster.directory / "person.kubeconfig"
    person = {"keel_kubeconfig_user": "dev@example.com", "keel_kubeconfig_groups": "developers, on call"}
    output = cluster.play("kubeconfig", keel_kubeconfig=str(path), keel_kubeconfig_ttl="2h", **person)
    own_id = re.search(r"keel_revoke=(\w+)", output)[1]
    known = yaml.safe_load(cluster.kubectl("auth", "whoami", "-o", "yaml", kubeconfig=path))["status"]["userInfo"]
    assert (known["username"], set(known["groups"])) == (
        "dev@example.com",
        {"developers", "on call", f"kubekeel:id:{own_id}", "system:authenticated"},
    )
    assert "Forbidden" in cluster.kubectl("get", "pods", kubeconfig=path, check=False).stderr
    pem = base64.b64decode(yaml.safe_load(path.read_text())["users"][0]["user"]["client-certificate-data"])
    ends = [subprocess.run(["openssl", "x509", "-checkend", str(each)], input=pem).returncode for each in (7000, 7300)]
    assert ends == [0, 1]


def test_a_refusal_fails_the_host_at_fault_and_no_other(cluster):
    inventory = cluster.file(
        "[others]\ndepot\n[server]\ns1\n[agent]\na1\na2 keel_node_labels=no/such/label=1\n", ".ini"
    )
    output = cluster.refused("site", inventory=inventory)
    assert "a2: keel_node_labels" in output
    assert failed(output) == {"a2"}
    assert "Install packages" not in output
    assert failed(cluster.refused("maintain", inventory=cluster.inventory_of(others="depot", server="s1"))) == {"s1"}
