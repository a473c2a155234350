"""A real Prometheus, in a pod, finds and scrapes what keel_monitoring opens."""

import json
import subprocess
import time
from urllib.parse import quote

import yaml

from harness import lab, wait_for
from harness.cluster import changed

CONFIG = {
    "global": {"scrape_interval": "10s", "evaluation_interval": "10s"},
    "rule_files": ["/config/alerts.yml"],
    "scrape_configs": [
        {
            "job_name": "all",
            "kubernetes_sd_configs": [{"role": "endpoints", "namespaces": {"names": ["kube-system"]}}],
            "bearer_token_file": "/var/run/secrets/kubernetes.io/serviceaccount/token",
            "tls_config": {"insecure_skip_verify": True},
            "relabel_configs": [
                {"source_labels": ["__meta_kubernetes_service_label_kubekeel_cluster_job"], "target_label": "job"},
                {"source_labels": ["job"], "regex": "kube.*", "action": "keep"},
                {
                    "source_labels": ["__meta_kubernetes_endpoint_port_name"],
                    "regex": "(.*)-metrics",
                    "target_label": "__scheme__",
                },
            ],
        }
    ],
}


def query(expression, label="job"):
    address = f"http://{lab.ssh('s1', 'kubekeel kubectl get pod prometheus -o jsonpath={.status.podIP}').stdout}:9090"
    answer = json.loads(lab.ssh("a2", f"curl -sSf '{address}/api/v1/query?query={quote(expression)}'").stdout)
    return {each["metric"].get(label): float(each["value"][1]) for each in answer["data"]["result"]}


def start_prometheus(cluster):
    lab.load_image("a2", "prometheus")
    files = {
        "prometheus.yml": yaml.safe_dump(CONFIG),
        "alerts.yml": (lab.CHECKOUT / "examples/monitoring/alerts.yml").read_text(),
    }
    container = {
        "name": "main",
        "image": "lab.local/prometheus:1",
        "args": ["--config.file=/config/prometheus.yml", "--storage.tsdb.path=/tmp/data"],
        "volumeMounts": [{"name": "config", "mountPath": "/config"}],
    }
    pod = {
        "nodeName": "a2",
        "containers": [container],
        "volumes": [{"name": "config", "configMap": {"name": "prometheus"}}],
    }
    for role in ("view", "system:monitoring"):
        cluster.kubectl(
            "create", "clusterrolebinding", f"p-{role}", f"--clusterrole={role}", "--serviceaccount=default:default"
        )
    cluster.apply(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "prometheus"}, "data": files},
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "prometheus"}, "spec": pod},
    )


def test_every_component_and_node_is_scraped(cluster):
    assert lab.ssh("a2", "curl -sS -m 3 http://s1:2381/metrics", check=False).returncode
    cluster.variables["keel_monitoring"] = True
    cluster.play("site")
    start_prometheus(cluster)
    wanted = {"kube-etcd": 1, "kube-scheduler": 1, "kube-controller-manager": 1, "kube-proxy": 3, "kubekeel": 3}
    wait_for("every target", lambda: query("sum by (job) (up)") == wanted, 120)
    assert query("etcd_server_has_leader") == {"kube-etcd": 1}
    wait_for("every check to pass", lambda: query("sum by (job) (kubekeel_check_failing)") == {"kubekeel": 0}, 90)
    days = (query("min(kubekeel_certificate_expiry_timestamp_seconds)")[None] - time.time()) / 86400
    assert 364 < days < 365
    page = lab.ssh("a1", f"curl -sSf http://{lab.addr('s1')}:9346/metrics").stdout
    subprocess.run([lab.promtool(), "check", "metrics"], input=page, text=True, check=True)
    assert changed(cluster.play("site")) == set()


def test_a_repair_is_counted_and_a_fault_starts_an_alert(cluster):
    lab.ssh("a1", "ip link del keel.vx")
    wait_for("the repair", lambda: query("sum by (kind) (kubekeel_repairs_total)", "kind")["pod_network"] >= 1, 90)
    lab.ssh("a1", "echo '{}' >/etc/cni/net.d/00-other.conflist")
    wait_for("the alert", lambda: "CNI" in query('ALERTS{alertname="KubekeelCheckFailing"}', "check"), 90)
    lab.ssh("a1", "rm /etc/cni/net.d/00-other.conflist")
    cluster.remove_pods()
