"""An agent without SSH follows the cluster's package. The tests' own SSH only looks on."""

from harness import lab, packages, traffic, wait_for
from harness.cluster import journal, stored
from harness.packages import has_followed, is_on_trial
from harness.standby import write_join_file

# The servers run this package well, and x1 cannot even import it.
BROKEN = "import os, time\nif os.uname().nodename == 'x1':\n    time.sleep({})\n    import no_such_library\n"


def status(cluster):
    return " ".join(cluster.play("status").split())


def assert_pod_is_untouched(cluster, old):
    container = cluster.get("pod", "steady")["status"]["containerStatuses"][0]
    assert (container["containerID"], container["restartCount"]) == (old.pod, 0)
    assert cluster.kubectl("exec", "steady", "--", "echo", "alive") == "alive\n"


def give_most_servers(cluster, code):
    cluster.collections = packages.altered(cluster.directory, code)
    task = {"kubekeel.cluster.join": {}}
    cluster.play(cluster.file([{"hosts": "s1,s2", "gather_facts": False, "tasks": [task]}]))


def test_status_names_the_agent_that_is_too_old_and_its_pod_runs_on(cluster, old):
    assert "Too old to follow the cluster's package: x1." in status(cluster)
    assert packages.running("x1") == {old.package}
    assert_pod_is_untouched(cluster, old)


def test_the_changelogs_step_brings_it_in_and_the_cluster_then_encrypts(cluster, old):
    db, friend, _ = old.pods
    with traffic.steady(friend, db, size=4000) as flow:
        packages.bring_in(cluster, "x1", "s3")
        wait_for("x1 to run the cluster's package", lambda: has_followed("x1"), 120)
        wait_for("WireGuard", lambda: traffic.tunnels_in_use(cluster) == {"wireguard"})
        with traffic.capture() as seen:
            assert traffic.reaches(friend, db, "UDP") == {True}
    assert (flow.gap < 2, flow.connection_lasts, seen.payload) == (True, True, 0), flow
    assert stored("x1", "trust.json")["settings"]["pod_access_from"] == ["198.51.100.0/24"]
    assert_pod_is_untouched(cluster, old)


def test_it_follows_a_changed_package(cluster, old):
    before = packages.running("x1")
    give_most_servers(cluster, "# Changed.\n")
    assert packages.running("s1") != before
    wait_for("both agents to follow", lambda: has_followed("x1") and has_followed("a1"), 120)
    assert_pod_is_untouched(cluster, old)


def test_it_goes_back_from_a_broken_package(cluster, old):
    before = packages.running("x1")
    give_most_servers(cluster, BROKEN.format(0))
    wait_for("x1 to go back", lambda: "no_such_library" in journal("x1", "follow") and not is_on_trial("x1"), 120)
    wait_for("a1 to follow", lambda: has_followed("a1"), 120)
    assert packages.running("x1") == before
    told = status(cluster)
    assert "The cluster's package failed on x1," in told
    assert "Another package than the cluster's runs on s3." in told
    assert "Too old" not in told
    assert "no_such_library" in lab.ssh("x1", "kubekeel status").stdout
    assert journal("x1", "follow").count("Going back") == 1
    assert_pod_is_untouched(cluster, old)


def test_it_goes_back_also_after_a_power_cut(cluster, old):
    before = packages.running("x1")
    give_most_servers(cluster, BROKEN.format(10))
    wait_for("x1 to switch", lambda: packages.running("x1") == packages.running("s1"), 120)
    lab.off("x1")
    lab.on("x1")
    wait_for("x1 to go back", lambda: packages.running("x1") == before and not is_on_trial("x1"), 240)
    wait_for("x1 to work", lambda: lab.ssh("x1", "kubekeel status"), 120)
    cluster.pod("afterwards", "x1")


def test_an_image_with_another_package_joins_with_the_clusters(cluster, old):
    cluster.collections = None
    lab.up("x3")
    cluster.play("prepare", inventory=cluster.inventory_of(agent="x3"))
    write_join_file("x3", urls=["s3", "s1"], token=old.join_token)
    wait_for("x3 to be Ready", lambda: "x3" in cluster.ready_nodes(), 120)
    assert has_followed("x3")
    assert "Trying" not in journal("x3", "sync")
    lab.off("x3")
    cluster.kubectl("delete", "node", "x3")
