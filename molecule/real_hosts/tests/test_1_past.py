"""Hosts with a past, without a default route, and of a system that kubekeel does not know."""

import base64
import os

from harness import lab, probe, wait_for
from harness.cluster import changed, each, is_blank, pids

CALICO = "/etc/cni/net.d/10-calico.conflist"
# Docker's, as far as dpkg is concerned. The files of Debian's two packages stay.
DOCKERS_PACKAGE = """set -e
tar -cf /tmp/files.tar $(dpkg -L containerd runc | grep -E 's?bin/|[.]service$')
dpkg --remove --force-depends containerd runc
mkdir -p /tmp/package/DEBIAN && tar -C /tmp/package -xf /tmp/files.tar
printf '%s\\n' 'Package: containerd.io' 'Version: 1.7.24-1' 'Architecture: all' 'Maintainer: lab' 'Description: lab' \\
    'Provides: containerd, runc' 'Conflicts: containerd, runc' >/tmp/package/DEBIAN/control
dpkg-deb -Znone --build /tmp/package /tmp/package.deb && dpkg --install /tmp/package.deb"""


def test_what_would_break_pods_is_refused_by_name(cluster):
    lab.ssh("a1", f"mkdir -p /etc/cni/net.d; echo '{{}}' >{CALICO}; echo nameserver 127.0.0.1 >/etc/resolv.conf")
    lab.ssh("a1", "ip link add flannel.1 up type vxlan id 1 dstport 8472")
    lab.ssh("s1", "rm /etc/os-release; printf 'ID=rocky\\nVERSION_ID=9.6\\n' >/etc/os-release")
    output = cluster.refused("site")
    for words in (CALICO, "name server is 127.0.0.1", "device flannel.1", "8472/udp is taken", "runs rocky 9.6"):
        assert words in output
    assert is_blank("s1")


def test_what_a_host_lacks_is_named(cluster):
    lab.ssh("s1", "mv /usr/bin/apt-get /usr/bin/dpkg-query /usr/sbin/nft /usr/lib/python3/dist-packages/etcd3 /srv")
    output = cluster.refused("site", keel_install_packages=False)
    assert "lacks nft (Debian's nftables), the Python library etcd3" in output
    lab.ssh("s1", "mv /srv/nft /usr/sbin; mv /srv/etcd3 /usr/lib/python3/dist-packages")


def test_the_ways_out_work_with_no_default_route_and_the_cis_settings(cluster):
    lab.ssh("a1", f"mv {CALICO} /srv; ip link del flannel.1")
    lab.ssh("a1", DOCKERS_PACKAGE)
    each(("s1", "a1"), "ip route del default")
    cluster.inventory = cluster.file("[server]\ns1 keel_install_packages=false\n[agent]\na1\n", ".ini")
    cluster.variables.update(
        keel_dns_servers="192.168.77.1",
        keel_token=base64.encodebytes(os.urandom(64)).decode(),
        keel_apiserver_args={"anonymous-auth": False},
    )
    cluster.play("site")
    cluster.check_network("web", ["s1"], client="a1")
    assert lab.ssh("a1", "curl -sk -o /dev/null -w '%{http_code}' https://10.43.0.1/readyz").stdout == "401"
    assert "not tried" not in lab.ssh("a1", "kubekeel status").stdout
    assert "1.34 reached its end of life" in cluster.play("status")
    assert "containerd.io" in lab.ssh("a1", "dpkg-query --show containerd.io").stdout
    assert changed(cluster.play("site")) == set()


def test_a_stray_restart_takes_nothing_over():
    before = pids("s1", "a1")
    for host in ("s1", "a1"):
        assert "masked" in lab.ssh(host, "systemctl restart containerd", check=False).stderr
    assert pids("s1", "a1") == before


def test_certificates_are_renewed_with_anonymous_requests_off(cluster):
    with probe.writing(cluster, "a1") as writes:
        cluster.play("renew_certs")
    assert writes.failed == []


def test_the_vxlan_port_changes_and_checksums_are_not_offloaded(cluster):
    cluster.variables["keel_vxlan_port"] = 4789
    cluster.play("site")
    assert "dstport 4789" in lab.ssh("a1", "ip -details link show keel.vx").stdout
    # ETHTOOL_GTXCSUM.
    ask = (
        "import array, fcntl, socket, struct; value = array.array('I', (0x16, 9)); "
        "fcntl.ioctl(socket.socket(), 0x8946, struct.pack('16sP16x', b'keel.vx', value.buffer_info()[0])); "
        "print(value[1])"
    )
    assert lab.ssh("a1", "python3", stdin=ask).stdout == "0\n"
    wait_for("a healthy cluster", lambda: "The cluster is healthy." in cluster.play("status"))
