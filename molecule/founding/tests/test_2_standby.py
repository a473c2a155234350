"""A node founds or joins, once, and never joins itself. Prepared hosts join with no SSH."""

from harness import lab, wait_for
from harness.cluster import etcd_members, etcdctl, is_blank, journal, stored
from harness.standby import id_of, new_token, write_join_file

TOKEN = "the-server-token-of-this-test"
LEADS_BACK = "192.168.77.201"


def logged(host, text):
    wait_for(f"{text!r} in the standby client's log", lambda: text in journal(host, "standby"))


def last_entry(host, unit, text):
    lines = lab.ssh(host, f"journalctl -u kubekeel-{unit} -o short-unix --no-pager").stdout.splitlines()
    return [float(line.split()[0]) for line in lines if text in line][-1]


def test_a_founders_standby_client_stops_before_etcd_starts(cluster):
    lab.up("a1")
    cluster.play("prepare", inventory=cluster.inventory_of(images="s1 s2 s3 a1"))
    assert all(map(is_blank, ("s1", "s2", "s3", "a1")))
    # An address that is not the host's own and yet leads back to it, as a load balancer's would.
    chain = "add table ip test; add chain ip test out { type nat hook output priority -100; }"
    rule = f"add rule ip test out ip daddr {LEADS_BACK} dnat to {lab.addr('s1')}"
    lab.ssh("s1", f"journalctl --rotate --vacuum-time=1us; nft '{chain}; {rule}'")
    write_join_file("s1", urls=[LEADS_BACK], role="server", token=f"keel1:{'0' * 64}:server:{TOKEN}")
    logged("s1", f"{LEADS_BACK}:9345 did not answer")
    cluster.use(server="s1")
    cluster.play("site", keel_token=TOKEN)
    assert last_entry("s1", "standby", "Stopped") < last_entry("s1", "etcd", "Starting")
    assert [line for line in journal("s1", "join").splitlines() if not line.startswith("Start")] == []
    assert cluster.ready_nodes() == {"s1"}
    cluster.check_network("alone", ["s1"], client="s1")


def test_a_join_server_refuses_its_own_node(cluster):
    lab.ssh("s1", "systemctl stop kubekeel-etcd")
    result = cluster.module("s1", "join", urls=[LEADS_BACK])
    assert result["source"] == "disk"
    assert "does not serve its own node" in result["passed_over"][-1]["reason"]
    assert result["changes"] == ["start kubekeel-etcd.service"]


def test_expired_and_revoked_tokens_are_refused(cluster):
    expiring, revoked = new_token(cluster, keel_join_token_ttl="1s"), new_token(cluster, keel_join_token_ttl="never")
    listed = cluster.play("join_token", keel_join_token_action="revoke", keel_join_token_id=id_of(revoked))
    assert f"{id_of(expiring)}  expired" in listed
    assert f"{id_of(revoked)}  revoked  expires never" in listed
    write_join_file("a1", urls="s1", token=expiring)
    logged("a1", f"The join token {id_of(expiring)} is expired")
    write_join_file("a1", urls="s1", token=revoked)
    logged("a1", f"The join token {id_of(revoked)} is revoked")
    assert is_blank("a1")


def test_an_agent_and_a_server_join_without_ssh(cluster):
    marks = {"labels": {"pool": "spot"}, "taints": ["spot:PreferNoSchedule"], "kubelet_args": {"max-pods": 42}}
    typed = {"node_name": None, "containerd_config": {"oom_score": -500}}
    write_join_file("a1", urls=["https://s3/", "s1"], token=new_token(cluster), **marks, **typed)
    write_join_file("s2", urls="s1", role="server", token=new_token(cluster, keel_join_token_role="server"))
    wait_for("both to be Ready", lambda: cluster.ready_nodes() == {"s1", "s2", "a1"}, 120)
    assert set(etcd_members("s2")) == {"s1", "s2"}
    node = cluster.get("node", "a1")
    assert node["metadata"]["labels"]["pool"] == "spot"
    assert {"key": "spot", "effect": "PreferNoSchedule"} in node["spec"]["taints"]
    assert node["status"]["capacity"]["pods"] == "42"
    assert "oom_score = -500" in lab.ssh("a1", "cat /etc/kubekeel/current/containerd*.toml").stdout
    cluster.check_network("joined", ["s2"], client="a1")


def test_a_host_that_has_joined_does_not_found(cluster):
    result = cluster.module("s2", "bootstrap", roles=["server"])
    assert f"It has already joined the cluster {cluster.name}" in result["msg"]
    assert stored("s2", "trust.json")["cluster_id"] == stored("s1", "trust.json")["cluster_id"]


def test_another_inventory_joins_a_third_server_by_url(cluster):
    token = new_token(cluster, keel_join_token_role="server")
    elsewhere = {"inventory": cluster.inventory_of(server="s3"), "keel_join_url": "s2:9345"}
    assert "must carry that cluster's CA pin" in cluster.refused("site", keel_token=TOKEN, **elsewhere)
    # Without the lab's version, the host must ask the cluster for its own.
    cluster.play("site", keel_token=token, keel_kubernetes_version="", **elsewhere)
    assert set(etcd_members("s3")) == {"s1", "s2", "s3"}


def test_deleting_a_node_frees_its_name_and_membership(cluster):
    lab.off("s2")
    lab.wipe("a1")
    cluster.kubectl("delete", "node", "s2", "a1")
    wait_for("s2 to leave etcd", lambda: set(etcd_members("s1")) == {"s1", "s3"}, 90)
    wait_for(
        "the names to be free", lambda: len(etcdctl("s1", "get --prefix --keys-only /kubekeel/members/").split()) == 2
    )
    cluster.play("prepare", inventory=cluster.inventory_of(agent="a1"))
    write_join_file("a1", urls="s3", token=new_token(cluster))
    wait_for("the new a1 to be Ready", lambda: "a1" in cluster.ready_nodes(), 120)
