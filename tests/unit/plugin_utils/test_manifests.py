import json

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import limits
from ansible_collections.kubekeel.cluster.plugins.plugin_utils import _manifests


def config_map(name):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}


def test_paths_come_in_their_order_and_a_directory_by_name(tmp_path):
    (tmp_path / "d").mkdir()
    (tmp_path / "d/2.json").write_text(json.dumps({"kind": "List", "items": [config_map("c"), config_map("d")]}))
    (tmp_path / "d/1.yml").write_text(f"---\n# nothing\n---\n{config_map('a')}\n---\n{config_map('b')}\n")
    (tmp_path / "d/README.md").write_text("Not a manifest.")
    (tmp_path / "a.yaml").write_text(str(config_map("e")))
    found = _manifests.read([str(tmp_path / "d"), str(tmp_path / "a.yaml")])
    assert [each["metadata"]["name"] for each in found] == list("abcde")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_scalars_are_read_as_kubectl_reads_them(tmp_path, encoding):
    text = "apiVersion: v1\nkind: X\nmetadata: {name: a}\nspec:\n- 2027-01-01\n- =\n- 12:30\n- 0644\n- {80: é}\n"
    (tmp_path / "a.yaml").write_text(text, encoding, newline="\r\n")
    assert _manifests.read([str(tmp_path)])[0]["spec"] == ["2027-01-01", "=", "12:30", 0o644, {"80": "é"}]


BOMB = "a0: &a0 " + "x" * 999 + "\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))
REFUSED = {
    "syntax": ("kind: Secret\nstringData: {word: hush\nnext: [", "is not valid YAML or JSON, near line 3"),
    "no name": ("{apiVersion: v1, kind: Pod, metadata: {generateName: a}}", "metadata.name as text in its document 1"),
    "empty": ("", "holds no object"),
    "only comments": ("---\n# to do\n", "holds no object"),
    "no object": ("just words", "has no apiVersion"),
    "large": ("#" * (limits.MAX_SIZE + 1), "larger than 16 MiB"),
    "aliases": (BOMB, "larger than 16 MiB"),
    "cycle": ("&a [*a]", "nested more than 100 levels"),
    "deep": ("a: " + "[" * 400 + "]" * 400, "a.yaml is nested more than 100 levels"),
    "deep enough for the stack": ("a: " + "[" * 10**6, "nested more than 100 levels"),
    "deep JSON": ('{"a":' * 400 + "1" + "}" * 400, "nested more than 100 levels"),
    "deeper JSON": ('{"a":' * 10**5, "nested more than 100 levels"),
    "deep aliases": ("- &a0 []\n" + "".join(f"- &a{n + 1} [*a{n}]\n" for n in range(400)), "nested more than 100"),
    "merges": ("- &a0 {a: b}\n" + "".join(f"- &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(40)), "16 MiB"),
    "unknown alias": ("a: *hush", "is not valid YAML or JSON, near line 1"),
    "a tag that breaks the parser": ("a: !!bool hush", "is not valid"),
    "twice": (
        f"{config_map('a')}\n---\n{dict(config_map('a'), data={'b': 'c'})}",
        "ConfigMap a twice",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals(tmp_path, case):
    text, cause = REFUSED[case]
    (tmp_path / "a.yaml").write_text(text)
    (problem,) = _manifests.examine([str(tmp_path / "a.yaml")])[1]
    assert cause in problem
    assert "hush" not in problem


HEAD = "apiVersion: v1\nkind: X\nmetadata: {name: a}\n"
JSON = '{\n\t"apiVersion": "v1", "kind": "X", "metadata": {"name": "a"}, "spec": "\\ud83d\\udd25"}\n'


@pytest.mark.parametrize(
    ("text", "spec"),
    [
        (HEAD + "spec: [&a 1, *a, &a [&a 2, *a], *a]", [1, 1, [2, 2], 2]),
        (HEAD + "spec: 1\nspec: 2", 2),
        (f"\ufeff{HEAD}spec: 1\n\ufeff---\n{HEAD}spec: 1", 1),
        (JSON * 2, "🔥"),
        (HEAD + "spec: " + "[" * 99 + "]" * 99, json.loads("[" * 99 + "]" * 99)),
    ],
    ids=["an anchor again", "a key again", "joined files", "a stream of JSON", "the greatest depth"],
)
@pytest.mark.parametrize("name", ["a.yaml", "a.json"])
def test_unusual_files_are_read(tmp_path, name, text, spec):
    (tmp_path / name).write_text(text)
    assert [each["spec"] for each in _manifests.read([str(tmp_path)])] == [spec]


def test_an_object_that_stands_twice_and_is_the_same_counts_once(tmp_path):
    (tmp_path / "a.yaml").write_text(f"{config_map('a')}\n---\n{config_map('a')}")
    assert [each["metadata"]["name"] for each in _manifests.read([str(tmp_path / "a.yaml")])] == ["a"]


def test_every_path_that_leads_nowhere_is_named(tmp_path):
    problems = _manifests.examine(["https://example.com/a.yaml", str(tmp_path), str(tmp_path / "missing")])[1]
    for problem, cause in zip(problems, ("is a URL", "holds no file", "is no file or directory"), strict=True):
        assert cause in problem
