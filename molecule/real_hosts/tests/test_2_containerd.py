"""containerd is extended, given another disk, and replaced by upstream's."""

from harness import lab, upstream, wait_for
from harness.cluster import BUSYBOX, changed, pids, restarted

# As a GPU toolkit writes it for containerd 2.
DROP_IN = """version = 3
[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.second]
  runtime_type = "io.containerd.runc.v2"
  options = {BinaryName = "/usr/local/bin/second", SystemdCgroup = false}
"""
SECOND = '#!/bin/sh\necho "$*" >>/run/second.log\nexec runc "$@"\n'


def runs_under_the_second_runtime(cluster, name):
    lab.ssh("a1", ": >/run/second.log")
    container = {"name": "main", "image": BUSYBOX, "command": ["sleep", "9999"]}
    spec = {"nodeName": "a1", "runtimeClassName": "second", "terminationGracePeriodSeconds": 0}
    cluster.apply(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": {**spec, "containers": [container]}}
    )
    cluster.kubectl("wait", "--for=condition=Ready", "--timeout=90s", f"pod/{name}")
    return " create " in lab.ssh("a1", "cat /run/second.log").stdout


def test_a_drop_in_adds_a_runtime(cluster):
    lab.ssh("a1", "cat >/usr/local/bin/second; chmod +x /usr/local/bin/second", stdin=SECOND)
    lab.ssh("a1", "mkdir -p /etc/containerd/conf.d; cat >/etc/containerd/conf.d/99-second.toml", stdin=DROP_IN)
    before = pids("s1", "a1")
    cluster.play("site")
    assert restarted(before, pids("s1", "a1")) == {("a1", "containerd")}
    cluster.apply(
        {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "second"}, "handler": "second"}
    )
    assert runs_under_the_second_runtime(cluster, "on-1")


def test_a_setting_that_containerd_refuses_is_undone(cluster):
    wrong = {"plugins": {"io.containerd.grpc.v1.cri": {"containerd": {"default_runtime_name": "none"}}}}
    assert "previous configuration was put back" in cluster.refused(
        "site", "--limit", "a1", keel_containerd_config=wrong
    )


def test_emptied_files_of_an_image_are_named_and_unpacked_again(cluster):
    # The sync service would mend them before status looks.
    lab.ssh("a1", "systemctl stop kubekeel-sync")
    lab.ssh("a1", "truncate -s 0 /var/lib/containerd/*overlayfs/snapshots/*/fs/bin/busybox")
    assert "containerd has lost lab.local/busybox:1" in " ".join(cluster.refused("status").split())
    cluster.play("site")
    cluster.pod("mended", "a1")


def test_another_data_directory(cluster):
    # Only this directory of a lab host can hold containerd's overlays.
    cluster.variables["keel_containerd_config"] = 'root = "/var/lib/containerd/other"'
    cluster.play("site")
    cluster.check_network("moved", ["s1"], client="a1")
    lab.ssh("a1", "test -e /var/lib/containerd/other/io.containerd.metadata.v1.bolt/meta.db")
    wait_for("each pod to run once", lambda: lab.ssh("s1", "pgrep -c -x httpd").stdout == "2\n")


def test_upgrade_moves_to_containerd_2_from_a_mirror(cluster):
    containerd, runc = map(upstream.true_version, ("containerd", "runc"))
    upstream.publish(containerd, runc)
    cluster.variables.update(keel_artifacts_dir="", keel_mirror=lab.mirror()[0], keel_containerd_version="")
    versions = {"keel_containerd_version": containerd, "keel_runc_version": runc}
    assert "run upgrade" in cluster.refused("site", **versions)
    cluster.play("upgrade", keel_confirm=cluster.name, **versions)

    def runtimes():
        return {node["status"]["nodeInfo"]["containerRuntimeVersion"] for node in cluster.get("nodes")["items"]}

    wait_for("containerd 2", lambda: all(each.startswith("containerd://2.") for each in runtimes()))
    lab.ssh("a1", "rm /usr/bin/containerd* /usr/bin/ctr")
    programs = "/var/lib/containerd/other/*overlayfs/snapshots/*/fs/bin/busybox"
    # The sync service mends images once after each start of containerd, and could get there before site.
    lab.ssh("a1", f"systemctl stop kubekeel-sync; truncate -s 0 {programs}")
    assert changed(cluster.play("site")) == {"a1"}
    assert lab.ssh("a1", f"find {programs} -empty").stdout == ""
    lab.ssh("a1", "rm /usr/sbin/runc")
    assert runs_under_the_second_runtime(cluster, "on-2")
    assert changed(cluster.play("site")) == set()


def test_reset_empties_the_other_data_directory(cluster):
    cluster.play("reset", keel_confirm=cluster.name)
    assert lab.ssh("a1", "find /var/lib/containerd -type f; ip route show 10.43.0.0/16").stdout == ""


def test_containerd_2_keeps_another_namespace_and_nothing_of_the_pods(cluster):
    versions = {
        "keel_containerd_version": upstream.true_version("containerd"),
        "keel_runc_version": upstream.true_version("runc"),
    }
    cluster.play("site", "--limit", "s1", **versions)
    folder = f"/opt/kubekeel/containerd/v{versions['keel_containerd_version']}"
    lab.ssh("s1", f"{folder}/ctr namespaces create shop")
    assert "s1 keeps in containerd: the namespace shop." in cluster.play("reset", keel_confirm=cluster.name)
    lab.ssh("s1", f"systemd-run --unit=own -p Type=notify {folder}/containerd --root /var/lib/containerd/other")
    assert "shop" in lab.ssh("s1", f"{folder}/ctr namespaces list -q").stdout
    for kind in ("images", "containers", "sandboxes", "leases", "snapshots"):
        assert lab.ssh("s1", f"{folder}/ctr -n k8s.io {kind} list").stdout.splitlines()[1:] == [], kind
