"""Uninstalling, and a new cluster on a host that has been through it."""

from harness import lab
from harness.cluster import changed, each

NODES = ("s1", "a1", "a2")
CHARTS = lab.CHECKOUT / "molecule/workloads/charts"
LEFT = (
    "ls -d /opt/kubekeel /opt/cni/bin/* /usr/local/bin/* /etc/crictl.yaml /etc/kubekeel /var/lib/kubekeel 2>/dev/null; "
    "find /etc/systemd/system -name containerd.service -o -name 'kubekeel*'; "
    "nft list ruleset | grep -E 'KUBE|kube|CNI|cni'; true"
)


def uninstall(cluster, hosts):
    cluster.play("reset", keel_confirm=cluster.name, keel_uninstall=True)
    assert each(hosts, LEFT) == dict.fromkeys(hosts, "")


def test_reset_can_uninstall(cluster):
    cluster.variables.clear()
    uninstall(cluster, NODES)
    assert changed(cluster.play("reset", keel_uninstall=True)) == set()


def test_a_pod_network_from_a_chart(cluster):
    cluster.use(server="s1")
    charts = [{"name": name, "chart": str(CHARTS / name)} for name in ("network", "sample")]
    cluster.play("site", keel_cni="none", keel_charts=charts, keel_helm_version="4.2.0")
    assert cluster.ready_nodes() == {"s1"}
    assert cluster.get("deployment", "sample")["status"]["availableReplicas"] == 1
    cluster.play("reset", keel_confirm=cluster.name)
    lab.ssh("s1", "rm /etc/cni/net.d/10-chart.conflist; ip link del chart0")
