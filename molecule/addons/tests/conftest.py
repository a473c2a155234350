import pytest
from shop import ADDRESSES

from harness import addons


@pytest.fixture(scope="session", autouse=True)
def with_all_addons(cluster):
    cluster.variables |= addons.variables()
    # The empty version takes back the lab's own, so that the cluster keeps the one that it has.
    cluster.variables |= {
        "keel_addons": "all",
        "keel_load_balancer_addresses": ADDRESSES,
        "keel_kubernetes_version": "",
    }
