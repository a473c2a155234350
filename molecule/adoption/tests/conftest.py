import pytest

from harness import lab
from harness.kubeadm import Before


@pytest.fixture(scope="session")
def before(cluster):
    """etcd's directory is a disk of its own on s2, and lies on a larger one on s3."""
    for host, point in (("s2", "/var/lib/etcd"), ("s3", "/mnt/fast")):
        lab.ssh(host, f"mkdir -p /srv/disk {point}; echo /srv/disk {point} none bind >>/etc/fstab; mount {point}")
    lab.ssh("s3", "mkdir -m 700 /mnt/fast/etcd; rm -df /var/lib/etcd; ln -s /mnt/fast/etcd /var/lib/etcd")
    return Before(cluster, "s1 s2 s3", "a1")
