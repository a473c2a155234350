import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout


@pytest.fixture(autouse=True)
def node_paths(tmp_path, monkeypatch):
    """Every path of a node lies under tmp_path."""
    for name, value in list(vars(layout).items()):
        if name.isupper() and isinstance(value, str) and value.startswith("/"):
            monkeypatch.setattr(layout, name, f"{tmp_path}{value}")
