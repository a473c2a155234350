import pytest


@pytest.fixture(scope="session")
def revoked():
    """The kubeconfigs that must stay out, whatever later tests do."""
    return {}
