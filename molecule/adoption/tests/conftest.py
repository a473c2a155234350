import pytest

from harness.kubeadm import Before


@pytest.fixture(scope="session")
def before(cluster):
    return Before(cluster, "s1 s2 s3", "a1")
