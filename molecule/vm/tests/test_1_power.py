"""A host with its own kernel loses what it has not synced."""

from harness import lab
from harness.cluster import changed


def test_power_cuts_during_prepare_and_an_image_import(cluster, cut_power, works):
    cluster.play("site", "--limit", "s1")
    cluster.check_network("web", ["s1"], client="s1")
    cut_power("prepare", "test -e /opt/kubekeel/kubernetes/*/kubelet")
    cut_power("site", "test -e /var/lib/kubekeel/node.json")
    cut_power("site", "test -d /var/lib/containerd/*overlayfs/snapshots/2")
    cut_power("site", "test -e /var/lib/kubekeel/imported-images.json")
    cluster.play("site")
    works("after-cuts")
    assert changed(cluster.play("site")) == set()


def test_it_is_a_host_as_people_have_them(cluster):
    lab.ssh("v1", "test -e /sys/fs/cgroup/cgroup.controllers && systemctl is-active systemd-networkd systemd-resolved")
    assert "cri-containerd.apparmor.d (enforce)" in lab.ssh("v1", "cat /sys/kernel/security/apparmor/profiles").stdout


def test_a_power_cut_during_a_rotation(cluster, cut_power, works):
    rotation = {"keel_rotation_id": "cut", "keel_rotation_parts": "client"}
    cut_power("rotate_ca", "[ $(grep -c BEGIN /etc/kubekeel/current/pki/client-ca.crt) = 2 ]", **rotation)
    cluster.play("rotate_ca", **rotation)
    assert lab.ssh("v1", "grep -c BEGIN /etc/kubekeel/current/pki/client-ca.crt").stdout == "1\n"
    works("after-rotation")
