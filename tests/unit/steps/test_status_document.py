"""The status as JSON: what each source gives, and that docs/status-json.md describes it."""

import json
import re

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.findings import Kind
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.remarks import Topic
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules.status import State
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.node import node_status
from builders import REPOSITORY
from fakes.world import Killed

PAGE = (REPOSITORY / "docs/status-json.md").read_text()


def rows(heading):
    """The words in backticks, for each cell of each row of the section's tables."""
    section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    lines = [line for line in section.splitlines() if line.startswith("| `")]
    return [[re.findall("`(.*?)`", cell) for cell in line.split("|")[1:3]] for line in lines]


def keys(document):
    nested = {
        "cluster.": [document["cluster"] or {}],
        "nodes[].": document["nodes"],
        "findings[].": document["findings"],
    }
    return {*document, *(prefix + key for prefix, items in nested.items() for item in items for key in item)}


def problems(document):
    found = [each for each in document["findings"] if each["severity"] == "problem"]
    assert document["healthy"] == (not found)
    return [(each["kind"], each["nodes"], each["fields"]) for each in found]


def written(cluster, path):
    cluster.run(status_dest=str(path)).status()
    return json.loads(path.read_text())


def test_the_page_has_every_kind_with_its_fields_and_every_state():
    listed = [(kind, fields) for (kind,), fields in rows("Kinds")]
    assert sorted(listed) == sorted((str(each), sorted(each.fields)) for each in (*Topic, *Kind))
    assert len(dict(listed)) == len(listed)
    assert {word for words, _ in rows("States") for word in words} == {each.name.lower() for each in State} - {"none"}


def test_all_sources_have_the_pages_keys_and_name_a_fault_alike(single, tmp_path):
    single["a1"].host.systemd.act("stop", ["kubekeel-kubelet.service"])
    by_playbook = written(single, tmp_path / "status.json")
    by_server, by_agent = (node_status.document(single[name].host) for name in ("s1", "a1"))
    assert keys(by_playbook) == keys(by_server) == {key for names, _ in rows("Keys") for key in names}
    stopped = ("unit_stopped", ["a1"], {"unit": "kubekeel-kubelet.service"})
    assert problems(by_agent) == [stopped]
    assert problems(by_playbook) == [*problems(by_server), stopped]
    assert [kind for kind, _, _ in problems(by_server)] == ["part_down"]
    example = json.loads(PAGE.partition("```json")[2].partition("```")[0])
    assert example == {**by_agent, "time": example["time"], "nodes": [{**by_agent["nodes"][0], "ip": "192.0.2.2"}]}


def test_a_server_without_quorum_still_tells_of_the_cluster(single):
    single["s1"].host.systemd.act("stop", ["kubekeel-etcd.service"])
    document = node_status.document(single["s1"].host)
    assert (problems(document)[0], document["cluster"]["quorum"]) == (("no_quorum", ["s1"], {}), False)


def test_a_blank_host_says_so(blank):
    assert problems(node_status.document(blank["s1"].host)) == [("no_cluster", [], {})]


def test_a_killed_run_leaves_no_healthy_file_and_another_file_is_kept(single, tmp_path):
    path = tmp_path / "status.json"
    path.write_text("notes")
    assert written(single, path)["healthy"]
    run = single.run(status_dest=str(path))
    run.after_task = lambda *_: run.kill()
    with pytest.raises(Killed):
        run.status()
    assert problems(json.loads(path.read_text())) == [("unfinished", [], {})]
    assert [each.read_text() for each in tmp_path.glob("*.bak")] == ["notes"]


def test_a_dry_run_writes_nothing_and_a_directory_is_refused(single, tmp_path):
    single.run(status_dest=str(tmp_path / "status.json"), check_mode=True).status()
    assert not list(tmp_path.iterdir())
    with pytest.raises(KeelError, match="is no regular file"):
        single.run(status_dest=str(tmp_path)).status()
