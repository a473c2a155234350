"""The sync service answers a task only if there is nothing to do. Whatever it does not answer, the launcher must do."""

import importlib
import json
import socket
import threading

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils import _launcher
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.host import Host
from ansible_collections.kubekeel.cluster.plugins.module_utils._node import idle_tasks
from fakes.playbooks import PACKAGE

UNSET = dict.fromkeys(("private_settings", "s3_access_key", "s3_secret_key"))
COMPARE = {"checks": True, "compare": json.dumps({"roles": ["server"], "settings": {}, **UNSET})}
A1 = {"name": "a1", "roles": ["agent"], "labels": {}, "taints": []}


def ask(machine, name, **given):
    options = importlib.import_module(f"ansible_collections.kubekeel.cluster.plugins.modules.{name}").OPTIONS
    params = {**{key: each.get("default") for key, each in options.items()}, "package": PACKAGE, **given}
    task = {"name": name, "params": params, "secrets": [], "modes": {"check_mode": False, "diff": False}}
    clock = idle_tasks.ImpatientClock()
    clock.now, clock.monotonic = machine.host.clock.now, machine.host.clock.monotonic
    with machine.world.running(machine):
        return idle_tasks.answer(Host(**{**vars(machine.host), "clock": clock}), task, PACKAGE)


def test_it_surveys_a_node_only_while_the_checks_find_nothing(single):
    assert ask(single["s1"], "node_info", **COMPARE)["node"]["membership"]["complete"]
    single["s1"].disk.remove_file(layout.PASSWORD)
    assert ask(single["s1"], "node_info", **COMPARE) is None


def test_it_declines_before_the_first_change(single):
    assert ask(single["s1"], "cluster_config", nodes=[A1])["changed"] is False
    assert ask(single["s1"], "cluster_config", nodes=[{**A1, "labels": {"rack": "7"}}]) is None
    assert "rack" not in single.api.get("/api/v1/nodes/a1")["metadata"].get("labels", {})


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("cluster_config", {"nodes": [{**A1, "name": "late"}]}),
        ("cluster_config", {"manifests": "[]"}),
        ("node_info", {**COMPARE, "package": "another.pyz"}),
        ("node_check", {}),
    ],
    ids=["a wait", "manifests", "another release", "another module"],
)
def test_it_declines_everything_else(single, name, given):
    assert ask(single["s1"], name, **given) is None


@pytest.fixture
def listening(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind("tasks.sock")
        server.listen()
        yield server


@pytest.mark.parametrize("answer", [{"changed": False}, None])
def test_the_launcher_gets_the_answer(listening, monkeypatch, answer):
    monkeypatch.setattr(idle_tasks, "answer", lambda _host, task, _package: task["answer"])
    monkeypatch.setattr(_launcher, "_GREETING_SECONDS", 60)
    service = threading.Thread(target=idle_tasks.take_one, args=(listening, PACKAGE))
    service.start()
    assert _launcher._from_service({"service": "tasks.sock", "answer": answer}) == answer
    service.join()


def test_a_service_that_hangs_or_is_down_is_passed_over(listening, monkeypatch):
    monkeypatch.setattr(_launcher, "_GREETING_SECONDS", 0.01)
    assert _launcher._from_service({"service": "tasks.sock"}) is None
    listening.close()
    assert _launcher._from_service({"service": "tasks.sock"}) is None
