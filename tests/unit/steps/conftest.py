import pytest
from fakes import cluster as clusters


@pytest.fixture
def cluster():
    """Three servers and an agent."""
    return clusters.running()


@pytest.fixture
def single():
    """One server and an agent."""
    return clusters.running(clusters.SINGLE)


@pytest.fixture
def blank():
    return clusters.Cluster(clusters.STACKED)
