"""Each add-on does its job. The later files need the first two tests, and nothing else of each other."""

import shop

from harness import lab, wait_for
from harness.cluster import changed


def test_they_work_when_site_ends(cluster):
    cluster.play("site", keel_kubernetes_version="1.33.4")
    assert {line.split()[0] for line in cluster.kubectl("top", "nodes", "--no-headers").splitlines()} == {"s1", "a1"}


def test_a_claim_is_bound_to_a_directory_on_its_node(cluster):
    for node in shop.NODES:
        shop.install(cluster, node)
        assert lab.ssh(node, f"cat {shop.directory(cluster, node)}/index.html").stdout.strip() == shop.page(
            cluster, node
        )


def test_an_ingress_answers(cluster):
    shop.check_ingress(cluster)


def test_a_neighbour_reaches_a_load_balancer(cluster):
    shop.check_load_balancer(cluster)


def test_a_second_run_changes_nothing(cluster):
    output = cluster.play("site")
    assert changed(output) == set(), output
    output = cluster.play("status")
    assert changed(output) == set(), output


def test_metrics_server_verifies_the_kubelets(cluster):
    (container,) = cluster.get("-n", "kube-system", "deployment/metrics-server")["spec"]["template"]["spec"][
        "containers"
    ]
    assert not [flag for flag in container["args"] if "insecure" in flag]
    shop.check_metrics(cluster)


def test_an_autoscaler_scales(cluster):
    resources = {"requests": {"cpu": "10m"}, "limits": {"cpu": "50m"}}
    cluster.apply(shop.deployment("busy", "a1", "while :; do :; done", resources=resources))
    try:
        cluster.kubectl("autoscale", "deployment/busy", "--max=2")
        wait_for("a second pod", lambda: cluster.get("deployment/busy")["status"].get("readyReplicas") == 2, 180)
    finally:
        cluster.kubectl("delete", "deployment/busy", "hpa/busy", "--ignore-not-found")


def test_a_load_balancer_outlives_the_node_that_announces_it(cluster):
    """An address decides its node, so Services are added until the agent has one. The pod is on the server."""
    wanted = shop.page(cluster, "s1")
    for number in range(12):
        cluster.apply(shop.balanced(f"door-{number}", "shop-s1"))
        address = shop.address(cluster, f"door-{number}")
        wait_for(f"an answer at {address}", lambda address=address: shop.fetch(address) == wanted)
        if shop.announcer(address) == "a1":
            break
    assert shop.announcer(address) == "a1"
    lab.off("a1")
    try:
        wait_for(f"an answer at {address} without a1", lambda: shop.fetch(address) == wanted, 60)
        assert shop.announcer(address) == "s1"
    finally:
        lab.on("a1")
    cluster.kubectl("delete", "service", *(f"door-{each}" for each in range(number + 1)))
    shop.check_ingress(cluster)
    shop.check_load_balancer(cluster)
