import types

import pytest


@pytest.fixture(scope="session")
def kept(tmp_path_factory):
    """What the operator keeps off the cluster."""
    directory = tmp_path_factory.mktemp("kept")
    return types.SimpleNamespace(**{name: directory / name for name in ("snapshot", "token", "kubeconfig")})
