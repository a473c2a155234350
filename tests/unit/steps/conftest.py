import contextlib

import pytest
from fakes import cluster as clusters
from fakes import memo


@pytest.fixture(autouse=True)
def remembered_results(request):
    """A test that patches the product could make a remembered result wrong."""
    with contextlib.nullcontext() if "monkeypatch" in request.fixturenames else memo.remembering():
        yield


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
