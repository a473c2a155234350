import types

import pytest

from harness import lab, released, trust, wait_for
from harness.standby import new_token, write_join_file


@pytest.fixture(scope="session")
def old(cluster):
    """A cluster as the released collection leaves it, in the middle of a rotation. x1 and x2 are in no inventory."""
    cluster.collections = released.unpack(cluster.directory)
    lab.up("x1", "x2")
    cluster.play("site")
    cluster.play("prepare", inventory=cluster.inventory_of(agent="x1 x2"))
    join_token = new_token(cluster)
    write_join_file("x1", urls="s2", token=join_token)
    wait_for("x1 to be Ready", lambda: "x1" in cluster.ready_nodes(), 120)
    cluster.kubectl("create", "secret", "generic", "released", "--from-literal=word=hidden")
    snapshot, token = cluster.directory / "released.db", cluster.directory / "token"
    cluster.play("snapshot", keel_snapshot_dest=str(snapshot), keel_token_dest=str(token))
    fingerprints = trust.fingerprints("s1", "s2", "s3", "a1", "x1")
    cluster.play("rotate_ca", keel_rotation_id="released", keel_rotation_until="trust")
    cluster.collections = None
    return types.SimpleNamespace(
        join_token=join_token,
        snapshot=snapshot,
        token=token.read_text(),
        fingerprints=fingerprints,
        package=lab.ssh("x1", "readlink /usr/local/bin/kubekeel").stdout.strip(),
    )
