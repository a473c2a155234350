"""After each operation the old volumes hold their data, and every add-on does new work."""

import shop

from harness.cluster import changed, each
from harness.traffic import policy
from harness.upgrades import kubelets

BOTH_WAYS = ["Ingress", "Egress"]
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"


def test_a_reboot(cluster):
    before = each(shop.NODES, BOOT_ID)
    cluster.play("reboot")
    assert set(each(shop.NODES, BOOT_ID).items()).isdisjoint(before.items())
    shop.check(cluster)


def test_policies_that_deny_everything_else(cluster):
    denying = [
        policy("deny", name, policyTypes=BOTH_WAYS) for name in ("traefik", "local-path-storage", "metallb-system")
    ]
    metrics_server = {"matchLabels": {"app.kubernetes.io/name": "metrics-server"}}
    denying += [policy("deny", "kube-system", metrics_server, policyTypes=BOTH_WAYS)]
    denying += [policy("deny", "default", policyTypes=BOTH_WAYS, ingress=[{"ports": [{"port": 8080}]}])]
    cluster.apply(*denying)
    try:
        # New pods have nothing from before the policies: no connection, no cache and no measurement.
        for document in denying[:-1]:
            namespace = document["metadata"]["namespace"]
            chosen = "--selector=app.kubernetes.io/name=metrics-server" if namespace == "kube-system" else "--all"
            cluster.kubectl("delete", "pods", "-n", namespace, chosen, "--grace-period=1")
        shop.check(cluster)
    finally:
        cluster.kubectl("delete", "networkpolicies", "--all-namespaces", "--field-selector=metadata.name=deny")


def test_a_rotation_of_the_cas(cluster):
    cluster.play("rotate_ca")
    shop.check(cluster)


def test_an_upgrade(cluster):
    cluster.play("upgrade", keel_kubernetes_version="1.34.3")
    assert kubelets(cluster) == dict.fromkeys(shop.NODES, "1.34.3")
    shop.check(cluster)


def test_a_restore(cluster):
    cluster.play("snapshot")
    cluster.kubectl("delete", "ingresses", "--all")
    cluster.play("restore", keel_snapshot="latest", keel_confirm=cluster.name)
    shop.check(cluster)
    output = cluster.play("site")
    assert changed(output) == set(), output
