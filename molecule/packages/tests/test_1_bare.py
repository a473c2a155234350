"""Bare Debian 13 and 12 hosts get packages from a repository and binaries from a mirror. One has sudo and umask 077."""

import shutil

import pytest

from harness import lab
from harness.cluster import changed, each, is_blank

SERVER, NODE = "Web-01.Example.COM", "web-01.example.com"


@pytest.fixture(scope="module")
def mirror():
    return lab.mirror()


def test_a_dry_run_needs_no_library(cluster, mirror):
    output = cluster.play("site", "--check", "--diff", keel_artifacts_dir="", keel_mirror=mirror[0])
    assert "install the package python3-etcd3" in output
    assert "download /opt/kubekeel/etcd/v3.5.16/etcd" in output
    assert f"found the cluster as {NODE}" in output
    assert lab.ssh(SERVER, "python3 -c 'import cryptography'", check=False).returncode


def test_a_download_that_is_cut_short_is_refused(cluster, mirror):
    url, directory = mirror
    (source,) = directory.glob("release/v1.34.3/bin/linux/*/kubelet.sha256")
    target = directory / "broken" / source.relative_to(directory)
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
    with source.with_suffix("").open("rb") as stream:
        target.with_suffix("").write_bytes(stream.read(1 << 20))
    missing = {"keel_artifacts_dir": "", "keel_mirror": f"{url}/missing", "keel_kubernetes_version": "1.34.3"}
    output = cluster.refused("site", inventory=cluster.inventory_of(server="old"), **missing)
    assert "kube-apiserver.sha256 failed: HTTP Error 404" in output
    broken = {"mirror": f"{url}/broken", "kubernetes_version": "1.34.3"}
    result = cluster.module("old", "prepare", roles=["agent"], settings=broken)
    assert "kubelet is cut short or altered" in result["msg"]
    assert lab.ssh("old", "find /opt/kubekeel -type f").stdout == ""
    assert is_blank("old")


def test_prepare_installs_everything_from_the_repository_and_the_mirror(cluster, mirror):
    online = {"keel_artifacts_dir": "", "keel_mirror": mirror[0]}
    hold = "import fcntl, time; lock = open('/var/lib/apt/lists/lock', 'w'); fcntl.lockf(lock, 2); time.sleep(30)"
    lab.ssh("old", f'systemd-run python3 -c "{hold}"')
    cluster.play("prepare", **online)
    assert "3.5.16" in lab.ssh(SERVER, "/opt/kubekeel/etcd/v3.5.16/etcd --version").stdout
    assert changed(cluster.play("prepare", **online)) == set()


def test_both_systems_run_servers_and_pods(cluster):
    # The lab has no registry, so the images come from the controller.
    inventory = cluster.file(f"[server]\n{SERVER} ansible_user=ops\nold\n", ".ini")
    assert "2 etcd hosts survive 0 failure(s)" in cluster.play("site", inventory=inventory)
    assert cluster.ready_nodes() == {NODE, "old"}
    cluster.check_network("web", ["old"], client=NODE)
    assert changed(cluster.play("site", inventory=inventory)) == set()


def test_the_example_patches_both_systems_and_reboots_only_after_an_update(cluster):
    inventory = cluster.file(f"[server]\n{SERVER} ansible_user=ops\nold\n", ".ini")
    tasks, hosts = str(lab.CHECKOUT / "examples/maintenance/patch.yml"), (SERVER, "old")
    versions, boot = "dpkg-query -W containerd haproxy", "cat /proc/sys/kernel/random/boot_id"
    newest, boots = each(hosts, versions), each(hosts, boot)
    # dpkg takes a version that ends in a tilde for an older one.
    each(hosts, r"sed -Ei '/^Package: (containerd|haproxy)$/,/^$/ s/^Version: .*/&~/' /var/lib/dpkg/status")
    assert each(hosts, versions) != newest
    cluster.play("maintain", inventory=inventory, keel_maintenance_tasks=tasks)
    assert each(hosts, versions) == newest
    assert set(each(hosts, "systemctl is-enabled containerd haproxy; true").values()) == {"masked\nmasked\n"}
    patched = each(hosts, boot)
    assert set(patched.values()) & set(boots.values()) == set()
    cluster.play("maintain", inventory=inventory, keel_maintenance_tasks=tasks)
    assert each(hosts, boot) == patched
    assert changed(cluster.play("site", inventory=inventory)) == set()
