"""A minor etcd upgrade whose gates fail.

The lab has one minor version of etcd. KUBEKEEL_LAB_ETCD_MINORS names two folders with etcd and etcdutl, as OLD,NEW.
"""

import contextlib
import json
import os
import shlex
from pathlib import Path

import pytest

from harness import lab
from harness.cluster import changed, each, words

SERVERS = ("u1", "u2", "u3")
FOLDERS = [Path(each) for each in os.environ.get("KUBEKEEL_LAB_ETCD_MINORS", "").split(",") if each]
pytestmark = pytest.mark.skipif(not FOLDERS, reason="KUBEKEEL_LAB_ETCD_MINORS is not set")


def offer(cluster):
    ours, theirs = cluster.directory / "minors", Path(json.loads(lab.vars_file().read_text())["keel_artifacts_dir"])
    (etcdctl,) = theirs.glob("etcd/*/*/etcdctl")
    versions = [lab.run(folder / "etcd", "--version").stdout.split()[2] for folder in FOLDERS]
    for version, folder in zip(versions, FOLDERS, strict=True):
        (place := ours / f"etcd/v{version}" / etcdctl.parent.name).mkdir(parents=True)
        for program in (folder / "etcd", folder / "etcdutl", etcdctl):
            (place / program.name).symlink_to(program)
    for product in (path for path in theirs.iterdir() if path.name != "etcd"):
        (ours / product.name).symlink_to(product)
    cluster.variables = {"keel_artifacts_dir": str(ours)}
    return versions


def running():
    answers = each(SERVERS, "kubekeel etcdctl endpoint status -w json")
    return [json.loads(answers[name])[0]["Status"]["version"] for name in SERVERS]


def turns():
    """etcd's leader has the last turn."""
    answers = each(SERVERS, "kubekeel etcdctl endpoint status -w json")
    told = {name: json.loads(answer)[0]["Status"] for name, answer in answers.items()}
    return sorted(SERVERS, key=lambda name: told[name]["leader"] == told[name]["header"]["member_id"])


@contextlib.contextmanager
def failing_gate(host, version):
    """While the host's unit names that version, etcd runs and its health check is refused."""
    names_it = f"grep -q /v{version}/ /etc/kubekeel/current/units/kubekeel-etcd.service"
    rule = (
        "add table ip test; add chain ip test out { type filter hook output priority 0; }; "
        "add rule ip test out tcp dport 2381 reject"
    )
    script = f"until {names_it}; do sleep .1; done; nft '{rule}'; while {names_it}; do sleep .1; done"
    cleanup = "ExecStopPost=-/usr/sbin/nft delete table ip test"
    lab.ssh(host, shlex.join(["systemd-run", "--unit=failing-gate", "-p", cleanup, "sh", "-c", script]))
    yield
    lab.ssh(host, "systemctl stop failing-gate", check=False)


def test_a_member_goes_back_only_while_etcd_allows_it(cluster):
    old, new = offer(cluster)
    if used := [name for name in SERVERS if lab.ssh(name, "test -e /etc/kubekeel", check=False).returncode == 0]:
        lab.wipe(*used)
    cluster.use(server=" ".join(SERVERS))
    cluster.play("site", keel_etcd_version=old)
    cluster.variables.update(keel_etcd_version=new, keel_health_timeout="40s")

    first, second, last = turns()
    with failing_gate(second, new):
        assert "put back and runs again" in words(cluster.refused("upgrade"))
    assert running() == [new if name == first else old for name in SERVERS]

    with failing_gate(last, new):
        assert f"etcd stays at {new}" in words(cluster.refused("upgrade"))
    assert running() == [new] * 3
    assert "invalid downgrade" not in lab.ssh(last, "journalctl -u kubekeel-etcd").stdout

    assert f"etcd {new} run on" in words(cluster.play("upgrade"))
    assert changed(cluster.play("site")) == set()
