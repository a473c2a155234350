import ast
import json
from dataclasses import replace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import formats
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.findings import Finding, Kind
from builders import REPOSITORY


def test_no_two_kinds_are_one():
    """An enumeration takes two names with the same words for one member."""
    assert [name for name, kind in Kind.__members__.items() if kind.name != name] == []


def test_each_finding_in_the_code_has_the_fields_of_its_kind():
    nodes = [node for path in (REPOSITORY / "plugins").rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    calls = [node for node in nodes if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "of"]
    made = [
        (Kind[node.attr], {each.arg for each in call.keywords} - {"is_warning"})
        for call in calls
        for node in ast.walk(call.func.value)
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "Kind"
    ]
    assert len(made) > 30
    assert [kind for kind, fields in made if fields != kind.fields] == []


def test_a_result_has_the_words_and_only_the_kind_and_fields_are_read_back():
    finding = replace(Kind.FULL_DISK.of(path="/var/{site}"), is_warning=True)
    result = json.loads(json.dumps(formats.plain(finding)))
    assert result == {
        "kind": "full_disk",
        "fields": {"path": "/var/{site}"},
        "is_warning": True,
        "problem": "the disk of /var/{site} is full",
        "repair": "make room there, and run site",
    }
    assert formats.build(Finding, {**result, "problem": "", "repair": "other words"}, "A survey") == finding


@pytest.mark.parametrize("given", [{"kind": "no_such_kind"}, {"kind": ["full_disk"]}, {"kind": "full_disk"}, {}])
def test_a_finding_that_no_check_makes_is_refused(given):
    with pytest.raises(KeelError, match="A survey is damaged"):
        formats.build(Finding, given, "A survey")
