"""Runs at once, reboots and removals, each behind the same gates."""

from harness import lab, leadership, probe, wait_for
from harness.cluster import each, etcd_members, etcdctl, is_blank

SERVERS = ("s1", "s2", "s3")
HOSTS = (*SERVERS, "a1")
BOOT_ID = "cat /proc/sys/kernel/random/boot_id"


def downtime(host):
    """From the stop of its API server to the start of the next one."""
    log = "journalctl -u kubekeel-apiserver -o short-unix _PID=1 --no-pager"
    lines = lab.ssh(host, log).stdout.splitlines()
    return tuple([float(line.split()[0]) for line in lines if word in line][-1] for word in ("Stopping", "Started"))


def test_two_runs_at_once_never_restart_two_servers(cluster):
    cluster.variables["keel_etcd_args"] = {"snapshot-count": 9000}
    with (
        probe.writing(cluster, "a1") as writes,
        cluster.started("site", "--limit", "s1") as first,
        cluster.started("site", "--limit", "s2") as second,
    ):
        for run in (first, second):
            assert run.wait(600) == 0, run.log.read_text()
    earlier, later = sorted(map(downtime, ("s1", "s2")))
    assert earlier[1] < later[0]
    assert writes.failed == []
    cluster.play("site")


def test_the_lock_lasts_for_as_long_as_its_holder_works(cluster):
    hold = (
        "import sys, time; sys.path.insert(0, '/usr/local/bin/kubekeel')\n"
        "from kubekeel._host.clock import Clock\n"
        "from kubekeel._host.etcd import client, cluster_lock, datastore\n"
        "with cluster_lock.held(Clock(), client.Etcd([datastore.LOCAL]), 'a slow step'): time.sleep(20);"
        " print(client.Etcd([datastore.LOCAL]).read(datastore.LOCK))"
    )
    assert "a slow step" in lab.ssh("s2", "python3 -", stdin=hold).stdout
    assert etcdctl("s1", "get /kubekeel/lock") == ""


def test_hosts_reboot_in_turn(cluster):
    before = each(HOSTS, BOOT_ID)
    with probe.writing(cluster, "a1") as writes:
        cluster.play("reboot", "--limit", "server")
    assert (writes.failed, writes.gap < 10) == ([], True)
    cluster.play("reboot", "--limit", "a1")
    assert set(each(HOSTS, BOOT_ID).values()) & set(before.values()) == set()
    assert cluster.ready_nodes() == set(HOSTS)
    assert "SchedulingDisabled" not in cluster.kubectl("get", "nodes")
    assert etcdctl("s1", "get /kubekeel/lock") == ""


def test_maintain_takes_the_servers_in_turn_while_the_api_serves(cluster):
    tasks = cluster.file([{"name": "Ask for a reboot", "ansible.builtin.command": "touch /run/reboot-required"}])
    before = each(SERVERS, BOOT_ID)
    with probe.writing(cluster, "a1") as writes:
        cluster.play("maintain", "--limit", "server", keel_maintenance_tasks=str(tasks))
    assert writes.failed == []
    assert set(each(SERVERS, BOOT_ID).values()) & set(before.values()) == set()
    assert "SchedulingDisabled" not in cluster.kubectl("get", "nodes")
    assert etcdctl("s1", "get /kubekeel/lock") == ""


def test_a_disruption_budget_stops_a_removal(cluster):
    cluster.guarded_pod("a1")
    assert f"set keel_confirm={cluster.name}" in cluster.refused("remove_node", keel_nodes="a1")
    assert "has no node a9" in cluster.refused("remove_node", keel_nodes="a9", keel_confirm=cluster.name)
    output = cluster.refused("remove_node", keel_nodes="a1", keel_confirm=cluster.name, keel_drain_timeout="3s")
    assert "its disruption budget allows no eviction" in output
    assert "unschedulable" not in cluster.get("node", "a1")["spec"]
    cluster.kubectl("delete", "deployment,pdb", "guarded")


def test_the_founder_that_leads_etcd_and_an_agent_are_removed_and_cleaned(cluster):
    if (leader := leadership.leader(SERVERS)) != "s1":
        etcdctl(leader, f"move-leader {etcd_members('s1')['s1']:x}")
    with probe.writing(cluster, "s2") as writes:
        cluster.play("remove_node", keel_nodes=["s1", "a1"], keel_confirm=cluster.name)
        assert is_blank("s1")
        assert is_blank("a1")
        assert set(etcd_members("s2")) == {"s2", "s3"}
        assert cluster.ready_nodes(on="s2") == {"s2", "s3"}
        assert etcdctl("s2", "get --prefix --keys-only /kubekeel/members/").split() == [
            "/kubekeel/members/s2",
            "/kubekeel/members/s3",
        ]
        cluster.play("site")
    assert writes.failed == []
    assert cluster.ready_nodes() == set(HOSTS)


def test_a_removed_server_comes_back_with_its_old_data(cluster):
    old = etcd_members("s1")["s3"]
    lab.off("s3")
    cluster.play("remove_node", keel_nodes="s3", keel_confirm=cluster.name)
    lab.on("s3")
    cluster.play("site")
    assert etcd_members("s3")["s3"] != old
    assert lab.ssh("s3", "ls /var/lib/kubekeel/aside/etcd-*/member").stdout.split() == ["snap", "wal"]


def test_site_takes_back_a_reinstalled_agent_and_hosts_whose_nodes_were_deleted(cluster):
    lab.wipe("a1")
    cluster.play("site", "--limit", "a1")
    cluster.pod("first", "a1")
    wait_for("its Node to be noted", lambda: '"registered": true' in etcdctl("s1", "get /kubekeel/members/a1"))
    cluster.kubectl("delete", "node", "a1", "s2")
    wait_for("its name to be free", lambda: etcdctl("s1", "get /kubekeel/members/a1") == "")
    cluster.play("site")
    cluster.check_network("back", ["s1", "s2"], client="a1")
    subnet = cluster.get("node", "a1")["spec"]["podCIDR"].removesuffix("0/24")
    wait_for("its old pod in its new range", lambda: cluster.get("pod", "first")["status"]["podIP"].startswith(subnet))
