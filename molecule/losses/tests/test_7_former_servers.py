"""A host that ceases to be a server loses the cluster's keys, and the cluster loses none of its manual snapshots."""

from harness import lab, released
from harness.cluster import changed, is_blank

SNAPSHOTS = "/var/lib/kubekeel/snapshots"
# A line of each key that only a server may hold, the token, and a key that is in all of etcd's data.
SECRETS = (
    "cd /etc/kubekeel/current; for key in pki/*-signer.key pki/service-account.key; do sed -n 3p $key; done; "
    "cat token; echo /registry/namespaces/kube-node-lease"
)
SEARCH = "grep -rlFf - /etc /var/lib/kubekeel /var/log /root /home /tmp /var/tmp --exclude-dir=journal"


def secrets():
    return lab.ssh("s1", SECRETS).stdout


def files_with(host, lines):
    return lab.ssh(host, SEARCH, stdin=lines, check=False).stdout.split()


def take(cluster, host):
    """Returns its path, checksum and time."""
    return described(host, cluster.module(host, "snapshot")["path"])


def described(host, path):
    return tuple(lab.ssh(host, f"stat -c '%n %Y %a %U' {path} && sha256sum <{path}", check=False).stdout.split())


def holders(snapshot):
    return {host for host in ("s1", "s2", "s3") if described(host, snapshot[0]) == snapshot}


def test_an_agent_that_an_earlier_release_has_demoted_loses_the_keys(cluster):
    lab.off("a1")
    lab.wipe("s1")
    lab.up("s2", "s3")
    cluster.variables = {"keel_cluster_name": "prod"}
    cluster.collections = released.unpack(cluster.directory, released.SECOND)
    cluster.use(server="s1 s2 s3")
    cluster.play("site")
    snapshot = take(cluster, "s3")
    cluster.use(server="s1 s2", agent="s3")
    cluster.play("site")
    cluster.collections = None
    assert len(files_with("s3", secrets())) > 2

    assert "write " + snapshot[0] in cluster.play("site", "--check", "--diff")
    assert holders(snapshot) == {"s3"}
    assert f"{snapshot[0]} has moved from s3 to s1." in cluster.play("site")
    assert (files_with("s3", secrets()), holders(snapshot)) == ([], {"s1"})


def test_a_snapshot_whose_move_fails_stays_and_moves_in_the_next_run(cluster):
    snapshot = take(cluster, "s2")
    lab.ssh("s1", f"mount --bind -o ro {SNAPSHOTS} {SNAPSHOTS}")
    cluster.use(server="s1", agent="s2 s3")
    assert f"{snapshot[0]} stays on s2, since its move to s1 failed" in cluster.refused("site")
    assert (files_with("s2", secrets()), holders(snapshot)) == ([snapshot[0]], {"s2"})
    lab.ssh("s1", f"umount {SNAPSHOTS}")
    cluster.play("site")
    assert (files_with("s2", secrets()), holders(snapshot)) == ([], {"s1"})
    assert changed(cluster.play("site")) == set()


def test_remove_node_and_a_reset_of_some_servers_move_their_snapshots(cluster):
    cluster.use(server="s1 s2 s3")
    cluster.play("site")
    removed, reset = take(cluster, "s3"), take(cluster, "s1")
    assert "has moved from s3 to s1." in cluster.play("remove_node", keel_nodes="s3", keel_confirm="prod")
    assert holders(removed) == {"s1"}
    output = cluster.play("reset", "--limit", "s1", keel_confirm="prod", ansible_user="ops")
    assert output.count("has moved from s1 to s2.") == 4
    assert holders(removed) == holders(reset) == {"s2"}
    assert lab.ssh("s1", "test -e /var/lib/kubekeel", check=False).returncode == 1


def test_the_last_server_keeps_them_until_it_is_an_agent_of_the_restored_cluster(cluster):
    newest = described("s2", lab.ssh("s2", f"ls -t {SNAPSHOTS}/*").stdout.split()[0])
    # The fifth file is the generated token. Without quorum, the server cannot tell that it was exported.
    assert cluster.play("reset", keel_confirm="prod").count("stays on s2: no server") == 5
    cluster.variables["keel_token"] = lab.ssh("s2", f"cat {SNAPSHOTS}/*.keys").stdout
    assert (is_blank("s2"), holders(newest)) == (True, {"s2"})
    cluster.use(server="s2")
    cluster.play("restore", keel_snapshot="latest", keel_confirm="prod")
    copy = cluster.directory / "copy.db"
    cluster.play("snapshot", keel_snapshot_dest=str(copy))
    cluster.use(server="s1", agent="s2")
    assert cluster.play("restore", keel_snapshot=str(copy), keel_confirm="prod").count("from s2 to s1.") == 6
    assert (files_with("s2", secrets()), holders(newest)) == ([], {"s1"})
