import pytest
import yaml


@pytest.fixture
def with_variables(cluster):
    """The inventory, with variables on its groups."""

    def make(**by_group):
        groups = yaml.safe_load(cluster.inventory.read_text())
        return cluster.file({name: {**group, "vars": by_group.get(name, {})} for name, group in groups.items()})

    return make


@pytest.fixture(scope="session")
def kept(tmp_path_factory):
    """What the operator keeps off the cluster."""
    return tmp_path_factory.mktemp("kept")
