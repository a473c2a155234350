"""`site` follows new addresses and roles."""

from harness import lab, wait_for
from harness.cluster import changed, etcd_members, etcdctl

ADDRESSES = {"s3": "192.168.77.213", "a1": "192.168.77.214"}


def inventory(cluster, addresses, **groups):
    def hosts(names):
        return {name: {"keel_node_ip": addresses[name]} if name in addresses else None for name in names.split()}

    cluster.inventory = cluster.file({group: {"hosts": hosts(names)} for group, names in groups.items()})


def test_a_server_and_an_agent_are_moved(cluster):
    members = etcd_members("s1")
    for host, address in ADDRESSES.items():
        lab.ssh(host, f"ip address add {address}/24 dev eth0")
    inventory(cluster, ADDRESSES, server="s1 s2 s3", agent="a1")
    cluster.play("site")
    assert etcd_members("s1") == members
    assert ADDRESSES["s3"] in etcdctl("s1", "member list")
    assert ADDRESSES["a1"] in cluster.kubectl("get", "node", "a1", "-o", "wide")
    cluster.check_network("moved", ["s3"], client="a1")


def test_they_lose_those_addresses(cluster):
    members = etcd_members("s1")
    lab.off("s3")
    lab.on("s3")
    lab.ssh("a1", f"ip address del {ADDRESSES['a1']}/24 dev eth0")
    cluster.use(server="s1 s2 s3", agent="a1")
    cluster.play("site")
    assert etcd_members("s3") == members
    cluster.check_network("back", ["s3"], client="a1")


def test_a_copy_of_a_running_node_is_refused(cluster):
    lab.up("x1")
    cluster.play("prepare", inventory=cluster.inventory_of(agent="x1"))
    disk = lab.ssh("a1", "tar -C / -cz etc/kubekeel var/lib/kubekeel | base64").stdout
    lab.ssh("x1", "base64 -d | tar -C / -xz", stdin=disk)
    output = cluster.refused("site", "--limit", "x1", inventory=cluster.inventory_of(server="s1 s2 s3", agent="x1"))
    assert f"It is a copy of a1, which still runs at {lab.addr('a1')}" in output
    lab.off("x1")


def test_a_server_and_an_agent_swap_their_roles(cluster):
    cluster.use(server="s2 s3 a1", agent="s1")
    cluster.play("site")
    assert set(etcd_members("a1")) == {"s2", "s3", "a1"}
    assert lab.ssh("s1", "test -e /etc/kubekeel/current/token", check=False).returncode == 1
    assert "kept" in cluster.kubectl("get", "configmaps", on="a1")
    wait_for("a healthy cluster", lambda: "The cluster is healthy." in cluster.play("status"))
    assert changed(cluster.play("site")) == set()


def test_the_only_server_loses_its_address(cluster):
    lab.off("s2", "s3", "a1")
    lab.wipe("s1", "x1")
    lab.ssh("s1", f"ip address add {ADDRESSES['s3']}/24 dev eth0")
    inventory(cluster, {"s1": ADDRESSES["s3"]}, server="s1", agent="x1")
    cluster.play("site")
    members = etcd_members("s1")
    lab.ssh("s1", f"ip address del {ADDRESSES['s3']}/24 dev eth0")
    cluster.use(server="s1", agent="x1")
    cluster.play("site")
    assert etcd_members("s1") == members
    cluster.check_network("only", ["s1"], client="x1")
    assert changed(cluster.play("site")) == set()
