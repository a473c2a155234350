"""A cluster that brings its own pod network and endpoint."""

import json

from harness import lab, wait_for
from harness.cluster import changed, pids

SERVER = "Web-01.Example.COM"


def test_site_leaves_the_pod_network_to_the_operator(cluster):
    cluster.play("reset", inventory=cluster.inventory_of(server=f"{SERVER} old"), keel_confirm=cluster.name)
    cluster.use(server="old")
    cluster.variables.update(keel_cni="none", keel_kube_proxy="False", keel_api_endpoint="old")
    cluster.play("site")
    assert "server: https://old:6443" in cluster.kubeconfig.read_text()
    assert "NotReady" in cluster.kubectl("get", "node", "old")
    assert ("old", "proxy") not in pids("old")
    assert "keel" not in lab.ssh("old", "ip link; ls /etc/cni/net.d; nft list tables; true").stdout
    assert changed(cluster.play("site")) == set()

    subnet = cluster.get("node", "old")["spec"]["podCIDR"]
    bridge = {"type": "bridge", "isDefaultGateway": True, "ipam": {"type": "host-local", "subnet": subnet}}
    network = json.dumps({"cniVersion": "1.0.0", "name": "own", "plugins": [bridge]})
    lab.ssh("old", "cat >/etc/cni/net.d/10-own.conflist", stdin=network)
    wait_for("the node to be Ready", lambda: cluster.ready_nodes() == {"old"})
    cluster.pod("first", "old")
