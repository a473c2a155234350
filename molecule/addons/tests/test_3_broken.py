"""`status` notices an add-on that does not work, and `site` mends it."""

import re

import shop

from harness import lab, wait_for
from harness.cluster import words

WORKLOADS = {
    "ingress": ("traefik", "daemonset/traefik"),
    "storage": ("local-path-storage", "deployment/local-path-provisioner"),
    "metrics": ("kube-system", "deployment/metrics-server"),
    "load_balancer": ("metallb-system", "daemonset/metallb-speaker"),
}


def blamed(cluster):
    return set(re.findall(r"add-on (\w+) does not work", words(cluster.refused("status"))))


def test_an_ingress_that_runs_and_does_not_answer(cluster):
    """Its pods stay ready, so only a request shows the fault."""
    chain = "add table ip test; add chain ip test in { type filter hook prerouting priority -300; }"
    lab.ssh("a1", f"nft '{chain}; add rule ip test in ip daddr {lab.addr('a1')} tcp dport 80 drop'")
    try:
        assert blamed(cluster) == {"ingress"}
    finally:
        lab.ssh("a1", "nft delete table ip test")


def test_deleted_workloads(cluster):
    for namespace, workload in WORKLOADS.values():
        cluster.kubectl("delete", "-n", namespace, workload)
    wait_for("the metrics' API to stop", lambda: cluster.kubectl("top", "nodes", check=False).returncode)
    try:
        assert blamed(cluster) == set(WORKLOADS)
    finally:
        cluster.play("site")
    shop.check(cluster)
