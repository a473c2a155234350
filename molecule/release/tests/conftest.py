import types
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import lab, released, traffic, trust, wait_for
from harness.cluster import Cluster
from harness.standby import new_token, write_join_file


def saved(cluster):
    """Returns a snapshot that holds the Secret `released`, and the token that opens it."""
    cluster.kubectl("create", "secret", "generic", "released", "--from-literal=word=hidden")
    snapshot, token = cluster.directory / "released.db", cluster.directory / "token"
    cluster.play("snapshot", keel_snapshot_dest=str(snapshot), keel_token_dest=str(token))
    return {"snapshot": snapshot, "token": token.read_text()}


def built_by_the_first_release(directory):
    cluster = Cluster("first-release")
    cluster.directory.rmdir()
    cluster.directory = directory
    cluster.use(server="o1")
    cluster.collections = released.unpack(directory)
    cluster.play("site")
    found = types.SimpleNamespace(cluster=cluster, collections=cluster.collections, **saved(cluster))
    cluster.play("prepare", inventory=cluster.inventory_of(agent="o2 o3"))
    write_join_file("o2", urls="o1", token=new_token(cluster))
    wait_for("o2 to be Ready", lambda: "o2" in cluster.ready_nodes(), 120)
    cluster.collections = None
    return found


@pytest.fixture(scope="session")
def first(request, tmp_path_factory):
    """The first release builds a server, an agent without SSH and a spare host, while the last one builds `old`."""
    lab.up("o1", "o2", "o3", "x1")
    with ThreadPoolExecutor() as pool:
        building = pool.submit(built_by_the_first_release, tmp_path_factory.mktemp("first"))
        request.getfixturevalue("old")
    return building.result()


@pytest.fixture(scope="session")
def old(cluster):
    """The last release builds a cluster with a setting of format 2, and with x1, which is in no inventory."""
    lab.up("x1")
    cluster.collections = collections = released.unpack(cluster.directory, released.SECOND)
    cluster.variables["keel_vxlan_port"] = 4789
    cluster.play("site")
    cluster.play("prepare", inventory=cluster.inventory_of(agent="x1"))
    join_token = new_token(cluster)
    write_join_file("x1", urls="s2", token=join_token)
    wait_for("x1 to be Ready", lambda: "x1" in cluster.ready_nodes(), 120)
    cluster.pod("steady", "x1")
    placed = {"db": "s2", "friend": "a1", "stranger": "s2"}
    pods = traffic.start(cluster, *(traffic.pod(name, node, labels={"is": name}) for name, node in placed.items()))
    cluster.collections = None
    return types.SimpleNamespace(
        collections=collections,
        join_token=join_token,
        pods=pods,
        package=lab.ssh("x1", "readlink /usr/local/bin/kubekeel").stdout.strip(),
        pod=cluster.get("pod", "steady")["status"]["containerStatuses"][0]["containerID"],
    )


@pytest.fixture(scope="session")
def backup(cluster, old):
    """The last release takes this snapshot."""
    cluster.collections = old.collections
    found = types.SimpleNamespace(fingerprints=trust.fingerprints("s1", "s2", "s3", "a1", "x1"), **saved(cluster))
    cluster.collections = None
    return found
