"""join.yaml, and the variables that hold a file's text, as people write them."""

import json
import types

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import audit, containerd_config
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs import charts, join_file, variables
from ansible_collections.kubekeel.cluster.plugins.plugin_utils import _variables

TOKEN = f"keel1:{'ab' * 32}:agent:0123456789ab.{'fedcba9876543210' * 3}"
JOIN = f"urls: [s1]\ntoken: {TOKEN}\n"
POLICY = "apiVersion: audit.k8s.io/v1\nkind: Policy\nrules:\n- level: None\n"


def settings(text):
    return join_file.parse(JOIN + text).settings


@pytest.mark.parametrize("null", ["null", "~", "", "NULL"])
def test_null_is_unset(null):
    names = ("node_name", "role", "labels", "taints", "pause_image", "containerd_config", "format")
    assert join_file.parse(JOIN + "".join(f"{name}: {null}\n" for name in names)) == join_file.parse(JOIN)
    assert settings(f"labels:\n  a: {null}\n  b: 'null'\n")["node_labels"] == {"a": "", "b": "null"}


def test_documents_keep_their_types_and_the_rest_stays_as_typed():
    found = settings(
        "labels: &a {spot: no, size: 1.10}\ncontainerd_config: {oom_score: -9, debug: {<<: *a, day: 2027-01-01}}"
    )
    assert found["node_labels"] == {"spot": "no", "size": "1.10"}
    assert found["containerd_config"] == {"oom_score": -9, "debug": {"spot": False, "size": 1.1, "day": "2027-01-01"}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_join_file_from_windows(encoding):
    assert join_file.parse(JOIN.replace("\n", "\r\n").encode(encoding)) == join_file.parse(JOIN)


ALIASES = "kubelet_config:\n  a0: &a0 x\n" + "".join(f"  a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(6))
REFUSED = {
    "aliases": (ALIASES, "larger than 256 KiB, counting what any aliases stand for"),
    "deep": ("kubelet_config: {a: " + "[" * 200 + "]" * 200 + "}", "nested more than 100 levels"),
    "a key twice": (f"token: {TOKEN}", "repeats in line 3 the key of line 2"),
    "two names": ("keel_join_url: s2", "join_url under two names"),
    "two documents": ("---\nrole: server", "several documents"),
    "a policy": ("audit_policy: 'rules: ['", "keel_audit_policy is not valid YAML"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refused_join_files(case):
    text, cause = REFUSED[case]
    with pytest.raises(KeelError, match=cause) as caught:
        settings(text)
    assert TOKEN[-16:] not in str(caught.value)


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        ("rules: [{level: None", "is not valid YAML"),
        ("files/audit-rules.yaml", "not a path"),
        ("rules: [{level: None}]", "is no Policy"),
        (POLICY + "rules: []", "repeats in line 5"),
        (POLICY + "  user: [me]", "unknown key 'user' in its rule 1"),
        ({"rules": [{"level": None}]}, "no valid level in its rule 1"),
    ],
)
def test_refused_audit_policies(policy, cause):
    (problem,) = variables.from_host({"keel_audit_policy": policy})[1]
    assert problem.startswith("keel_audit_policy ")
    assert cause in problem


@pytest.mark.parametrize("policy", [POLICY, audit.DEFAULT_POLICY, "\ufeff---\r\n" + POLICY.replace("\n", "\r\n")])
def test_accepted_audit_policies(policy):
    assert variables.from_host({"keel_audit_policy": policy}) == ({"audit_policy": policy.lstrip("\ufeff")}, [])


def test_an_extra_file_that_a_component_would_read_as_yaml_must_be_that():
    given = {"keel_extra_files": {"a.yaml": "a: [hush", "unread.yaml": "{", "ca.crt": "{"}}
    flags = {"config": "/etc/kubekeel/current/files/a.yaml", "ca": "/etc/kubekeel/current/files/ca.crt"}
    (problem,) = variables.from_host({**given, "keel_scheduler_args": flags})[1]
    assert problem.startswith("keel_extra_files has a.yaml, which is not valid YAML")


DEEP = "[" * 400 + "]" * 400


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("containerd_config", f"a = {DEEP}"),
        ("containerd_config", "a = " + "[" * 10**4),
        ("containerd_config", "a." * 2000 + "a = 1"),
        ("containerd_config", '"a".' * 2000 + "a = 1"),
        ("kubelet_config", f'{{"a": {DEEP}}}'),
        ("kubelet_config", '{"a": ' * 10**5),
        ("charts", [{"name": "a", "chart": "b", "values": {"a": json.loads(DEEP)}}]),
    ],
    ids=range(7),
)
def test_variables_that_are_nested_too_deep(name, value):
    (problem,) = variables.from_host({f"keel_{name}": value})[1]
    assert problem.startswith(f"keel_{name} ")
    assert "nested more than 100 levels" in problem


@pytest.mark.parametrize("name", ["kubelet_config", "containerd_config"])
def test_json_from_windows(name):
    assert variables.normalise({name: '\ufeff{\r\n"a": 1}\r\n'}, private=True) == {name: {"a": 1}}


def test_a_long_list_of_addresses_in_toml_is_not_deep():
    addresses = ", ".join(f'"10.0.0.{n}"' for n in range(99))
    assert len(containerd_config.parse(f"a = [\n{addresses}\n]")["a"]) == 99


def test_an_inventorys_aliases_are_measured_before_ansible_expands_them():
    value = ["x"]
    for _ in range(30):
        value = [value, value]
    templar = types.SimpleNamespace(template=lambda _: pytest.fail("It was expanded."))
    (problem,) = _variables.read(templar, {"keel_charts": value}, ["keel_charts"])[1]
    assert problem.startswith("keel_charts is larger than 16 MiB")


def test_errors_hide_values_that_are_short_numbers_or_encoded():
    chart = charts.Chart("a", values={"pin": "4711", "number": 12345678, "word": "password", "state": "ready"})
    told = charts.without_values('Invalid "4711", 12345678 and cGFzc3dvcmQ=: not ready', chart)
    assert told == 'Invalid "(hidden)", (hidden) and (hidden): not ready'
