"""What an operator types and reads: tags, diffs and the status as JSON. And a second range for Services."""

import json
import re

from harness import lab, wait_for
from harness.cluster import pids, words

ADDED, SERVICE = "10.77.0.0/24", "10.77.0.80"


def document(kind, name, version="v1", **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


def service_range(cidr):
    return document("ServiceCIDR", "more", "networking.k8s.io/v1", spec={"cidrs": [cidr]})


def on_host(host):
    done = lab.ssh(host, "kubekeel status --json", check=False)
    found = json.loads(done.stdout)
    assert done.returncode == (not found["healthy"])
    return found


def kinds(found):
    return {each["kind"] for each in found["findings"] if each["severity"] == "problem"}


def has(cluster, *what):
    return bool(cluster.kubectl("get", "--ignore-not-found", *what))


def test_tags_that_cannot_work_are_refused(cluster):
    assert "No host is in a cluster yet" in words(cluster.refused("site", "--tags", "charts"))
    assert "site has no tag chart." in words(cluster.refused("site", "--tags", "chart"))
    assert "runs only whole" in words(cluster.refused("rotate_ca", "--tags", "nodes"))


def test_the_tag_nodes_founds_a_cluster_without_its_manifests(cluster):
    labelled = {"name": "coredns", "namespace": "kube-system", "labels": {"owner": "operator"}}
    objects = [service_range(ADDED), {**document("ServiceAccount", ""), "metadata": labelled}]
    cluster.variables["keel_manifests"] = [str(cluster.file(each)) for each in objects]
    output = cluster.play("site", "--tags", "nodes", keel_scheduler_args={"v": 1})
    assert "left as they are: charts, manifests." in output
    assert cluster.ready_nodes() == {"s1", "a1"}
    assert not has(cluster, "servicecidr", "more")


def test_the_tag_manifests_leaves_the_nodes_alone_although_their_settings_differ(cluster):
    before = pids("s1", "a1")
    chart = {"name": "sample", "chart": str(lab.CHECKOUT / "molecule/workloads/charts/sample")}
    output = cluster.play("site", "--tags", "manifests", keel_node_labels={"disk": "ssd"}, keel_charts=[chart])
    assert "left as they are: charts, nodes." in output
    assert has(cluster, "servicecidr", "more")
    assert not has(cluster, "nodes", "-l", "disk")
    assert not has(cluster, "secrets", "-A", "-l", "owner=helm")
    assert pids("s1", "a1") == before


def test_skipping_the_rest_installs_a_first_chart_with_its_helm(cluster):
    before, folder = pids("s1", "a1"), cluster.directory / "chart"
    (folder / "templates").mkdir(parents=True)
    (folder / "Chart.yaml").write_text("apiVersion: v2\nname: note\nversion: 1.0.0\n")
    (folder / "templates/note.yaml").write_text(json.dumps(document("ConfigMap", "note")))
    charts = [{"name": "note", "chart": str(folder)}]
    cluster.play("site", "--skip-tags", "nodes,manifests", keel_charts=charts, keel_helm_version="4.2.0")
    assert has(cluster, "configmaps", "-A", "--field-selector", "metadata.name=note")
    assert cluster.get("-n", "kube-system", "serviceaccount", "coredns")["metadata"]["labels"]["owner"] == "operator"
    assert pids("s1", "a1") == before


def test_an_operators_own_tags_pick_whole_roles_and_playbooks(cluster):
    roles = [{"role": f"kubekeel.cluster.{name}", "tags": ["nodes"]} for name in ("node", "cluster")]
    rotation = {"import_playbook": "kubekeel.cluster.rotate_ca", "tags": ["never", "rotate"]}
    own = cluster.file([rotation, {"hosts": "all", "become": True, "gather_facts": False, "roles": roles}])
    manifests = [str(cluster.file(document("Namespace", "own")))]
    output = cluster.play(own, "--tags", "nodes", keel_manifests=manifests, keel_scheduler_args={"v": 1})
    assert has(cluster, "namespace", "own")
    assert "Skipped for" not in output
    assert output.count("survey : Check the input and plan the run") == 2


def test_a_service_in_the_added_range_answers_pods_and_hosts(cluster):
    cluster.pod("web", "a1", "mkdir /tmp/www; echo hello >/tmp/www/index.html; httpd -f -p 8080 -h /tmp/www", app="web")
    spec = {"selector": {"app": "web"}, "clusterIP": SERVICE, "ports": [{"port": 80, "targetPort": 8080}]}
    cluster.apply(document("Service", "web", spec=spec))
    cluster.pod("client", "s1")
    ask = ("curl", "-sS", "-m", "3", "http://web.default.svc.cluster.local/")
    wait_for("an answer to a pod", lambda: cluster.kubectl("exec", "client", "--", *ask) == "hello\n", 60)
    lab.ssh("s1", "ip route save default >/run/routes; ip route flush default")
    fetch = f"python3 -c \"import urllib.request as u; print(u.urlopen('http://{SERVICE}/', timeout=3).read())\""
    wait_for("an answer to a host without a default route", lambda: "hello" in lab.ssh("s1", fetch).stdout, 30)
    assert ADDED in lab.ssh("s1", "ip route show proto 107").stdout
    lab.ssh("s1", "ip route restore </run/routes")


def test_a_range_that_covers_the_nodes_is_refused(cluster):
    covering = [str(cluster.file(service_range(f"{lab.addr('a1')}/32")))]
    assert "covers the address" in words(cluster.refused("site", "--tags", "manifests", keel_manifests=covering))


def test_a_diff_shows_the_settings_and_no_digest_or_secret(cluster):
    changes = {
        "keel_scheduler_args": {"v": 2},
        "keel_tls_sans": ["api.example.test"],
        "keel_http_proxy": f"http://user:sesame-open@{lab.addr('s1')}:3128",
    }
    output = cluster.play("site", "--check", "--diff", **changes)
    lines = [line for line in output.splitlines() if line.startswith(("+", "-", " "))]
    for expected in ('-  "--v=1"', '+  "--v=2"', "+keel_tls_sans: api.example.test", f"+service_ranges: {ADDED}"):
        assert any(line.startswith(expected) for line in lines), output
    assert [line for line in lines if len(line) > 170 or re.search("[0-9a-f]{16}", line)] == []
    assert "sesame" not in output


def test_the_playbook_and_the_command_give_the_same_status(cluster):
    path = cluster.directory / "status.json"
    cluster.play("status", keel_status_dest=str(path))
    written, server, agent = json.loads(path.read_text()), on_host("s1"), on_host("a1")
    assert list(written) == list(server) == list(agent)
    assert written["healthy"] and server["healthy"] and agent["healthy"]
    assert [{**each, "checked": True} for each in server["nodes"]] == written["nodes"]
    assert (server["cluster"]["id"], agent["scope"]) == (written["cluster"]["id"], "nodes")
    assert cluster.token.read_text().strip()[-20:] not in path.read_text()

    lab.ssh("s1", "systemctl stop kubekeel-etcd")
    cluster.refused("status", keel_status_dest=str(path))
    assert {"no_quorum", "unit_stopped"} <= kinds(json.loads(path.read_text())) & kinds(on_host("s1"))

    cluster.refused("status", keel_status_dest=str(path), ansible_user="nobody")
    assert kinds(json.loads(path.read_text())) == {"not_observed", "no_answer"}
