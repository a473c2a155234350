"""The table of variables agrees with what cannot be derived from it. A failure says what to add."""

import dataclasses

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import formats
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import catalog
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs import parsers, scopes, table, variables
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs.variable import Scope, Secrecy
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import settings
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.record import ROTATED_BY_DEFAULT
from builders import AGENT, CONTROL_PLANE_ONLY, ETCD_ONLY, SERVER

# The record has these beside its settings.
IN_THE_RECORD = {"cluster_name", "kubernetes_version", "etcd_version"}
NOT_STORED = {"helm_version"}
STORED = [
    (
        settings.NodeSettings,
        "node-config",
        {name for name, each in table.VARIABLES.items() if each.scope is Scope.NODE and each.read_by},
    ),
    (settings.ClusterSettings, "record", set(scopes.CLUSTER) - IN_THE_RECORD - NOT_STORED),
]


@pytest.mark.parametrize(("stored", "kind", "names"), STORED, ids=["node", "cluster"])
def test_each_stored_variable_has_a_field_with_the_tables_default(stored, kind, names):
    fields = {each.name: each for each in dataclasses.fields(stored)}
    for name in sorted(names):
        default = f'table.default("{name}")' if table.VARIABLES[name].default else "EMPTY_VALUE"
        assert name in fields, (
            f"Add to {stored.__name__} in model/stored_settings.py: {name}: TYPE = field(default={default}, "
            f'metadata={{formats.SINCE: {{"{kind}": {formats.NEWEST[kind] + 1}}}}}), with an entry for each other kind '
            "that holds it, and raise formats.NEWEST to match."
        )
        value, wanted = formats.plain(stored())[name], table.default(name)
        assert value == wanted or (wanted is None and not value), f"{stored.__name__}.{name} must default to {default}."
        hidden = table.VARIABLES[name].secrecy is not Secrecy.PLAIN
        assert fields[name].repr != hidden, f"{stored.__name__}.{name} needs repr={not hidden}."
    assert not set(fields) - names, "These fields need a row in inputs/table.py, with read_by if they are a node's."


def test_no_variable_has_two_rows():
    assert sum(map(len, table.SECTIONS.values())) == len(table.VARIABLES)


def test_each_row_is_complete():
    for name, variable in table.VARIABLES.items():
        assert set(variable.read_by) <= set(catalog.BY_NAME), f"{name} is read by a component that does not exist."
        assert bool(variable.label) == (variable.scope is Scope.FIXED), f"{name} needs a label if, and only if, fixed."
        assert variable.description, name
        if variable.secrecy is Secrecy.PRIVATE:
            assert variable.scope is Scope.NODE, f"{name} is private, which only a node's setting can be."
        if variable.secrecy is Secrecy.SECRET:
            assert not variable.read_by, f"{name} is a secret, which must not be among the stored settings."


def test_defaults_are_normalised():
    assert variables.default("drain_timeout") == 300
    assert variables.default("join_token_ttl") == 86400
    assert variables.default("rotation_rollback") is False
    assert variables.default("api_vip") is None
    defaults = {name: variables.default(name) for name, each in table.VARIABLES.items() if each.default}
    assert variables.normalise(defaults) == defaults


def test_the_rotation_parts_are_the_records():
    assert parsers.ROTATION_PARTS == ROTATED_BY_DEFAULT


@pytest.mark.parametrize(
    ("node_roles", "kept"),
    [
        (SERVER, {"etcd_args", "scheduler_args", "kubelet_args", "s3_region"}),
        (ETCD_ONLY, {"etcd_args", "s3_region"}),
        (CONTROL_PLANE_ONLY, {"scheduler_args", "kubelet_args", "s3_region"}),
        (AGENT, {"kubelet_args"}),
    ],
)
def test_a_node_stores_only_what_its_components_read(node_roles, kept):
    flags = dict.fromkeys(("etcd_args", "scheduler_args", "kubelet_args"), "--v=2")
    stored = formats.plain(settings.for_node(node_roles, variables.normalise({**flags, "s3_region": "eu"})))
    assert {name for name, value in formats.plain(settings.NodeSettings()).items() if stored[name] != value} == kept
