"""What others keep in a host's containerd outlives the node, also one that an earlier release has joined."""

import base64
import json
from pathlib import Path

from harness import lab, released, wait_for
from harness.cluster import BUSYBOX, changed

TOOL = "example.com/tool:1"
# The second image has the name, and the content, of one that the cluster imports too.
BEFORE = f"""set -e
systemctl enable --now containerd
base64 -d >/root/busybox.tar
for space in shop k8s.io; do
  ctr -n $space images import /root/busybox.tar
  ctr -n $space images tag {BUSYBOX} {TOOL}
  ctr -n $space containers create {TOOL} idle echo works
done
ctr -n shop run --detach {TOOL} running sh -c 'echo precious >/file; exec sleep 77777'
systemctl disable --now containerd
"""


def ctr(host, space, arguments):
    return lab.ssh(host, f"ctr -n {space} {arguments}").stdout


def images(host, space):
    return {name for name in ctr(host, space, "images list -q").split() if not name.startswith("sha256:")}


def assert_as_before(host):
    lab.ssh(host, "systemctl start containerd")
    for space, containers in (("shop", {"idle", "running"}), ("k8s.io", {"idle"})):
        assert images(host, space) == {BUSYBOX, TOOL}
        assert set(ctr(host, space, "containers list -q").split()) == containers
        assert ctr(host, space, "tasks start idle") == "works\n"
        assert ctr(host, space, f"run --rm {TOOL} new echo runs") == "runs\n"
    _, pid, status = ctr(host, "shop", "tasks list").splitlines()[1].split()
    assert (status, lab.ssh(host, f"cat /proc/{pid}/root/file").stdout) == ("RUNNING", "precious\n")
    left = "ps -eo args= | grep -E '[-]namespace k8s.io|[c]oredns|[s]leep 86400'; grep -E 'kubelet|cri' /proc/mounts"
    assert lab.ssh(host, left, check=False).stdout == ""
    lab.ssh(host, "systemctl stop containerd")


def test_an_earlier_release_joins_hosts_whose_containerd_is_in_use(cluster):
    lab.wipe("s1", "a1")
    artifacts = Path(json.loads(lab.vars_file().read_text())["keel_artifacts_dir"])
    (archive,) = artifacts.glob("images/*/busybox*.tar")
    lab.ssh("a1", BEFORE, stdin=base64.b64encode(archive.read_bytes()).decode())
    cluster.variables.clear()
    cluster.use(server="s1", agent="a1")
    cluster.collections = released.unpack(cluster.directory, released.SECOND)
    cluster.play("site")
    cluster.collections = None
    cluster.pod("on-a1", "a1")


def test_remove_node_takes_only_the_nodes_pods_and_images(cluster):
    cluster.remove_pods()
    output = cluster.play("remove_node", keel_nodes="a1", keel_confirm=cluster.name)
    assert "a1 keeps in containerd: the namespace shop; 1 image(s) in k8s.io; 1 container(s) in k8s.io." in output
    assert_as_before("a1")


def test_the_host_joins_again_and_is_uninstalled(cluster):
    cluster.play("site")
    cluster.check_network("again", ["s1"], client="a1")
    # This one comes after the node, and its shim is a child of the node's containerd.
    lab.ssh("s1", "ctr -n k8s.io images export /root/b.tar " + BUSYBOX + "; ctr -n late images import /root/b.tar")
    ctr("s1", "late", f"run --detach {BUSYBOX} running sleep 77777")
    cluster.play("reset", keel_confirm=cluster.name, keel_uninstall=True)
    assert_as_before("a1")
    lab.ssh("s1", "systemctl start containerd")
    wait_for("the task", lambda: "RUNNING" in ctr("s1", "late", "tasks list"))
    assert ctr("s1", "k8s.io", "images list -q") + ctr("s1", "k8s.io", "containers list -q") == ""
    assert changed(cluster.play("reset", keel_uninstall=True)) == set()
