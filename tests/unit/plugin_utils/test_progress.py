"""A long task's lines. The ssh plugin is Ansible's own, so a release that hides its output from us fails here."""

import contextlib
import json
import queue
import sys
from types import SimpleNamespace

import pytest
from ansible import constants
from ansible.errors import AnsibleConnectionFailure
from ansible.playbook.play_context import PlayContext
from ansible.plugins.loader import connection_loader
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import awaited
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.clock import Clock
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux import commands
from ansible_collections.kubekeel.cluster.plugins.module_utils._node import requests, telling
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps import executor
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.node import checks
from ansible_collections.kubekeel.cluster.plugins.plugin_utils import _progress, _progress_board
from ansible_collections.kubekeel.cluster.plugins.plugin_utils._progress_board import Board, Entry

LOCAL = SimpleNamespace(transport="local")


@pytest.fixture
def shown(monkeypatch, tmp_path):
    """Every task counts as long, and its lines arrive in this queue."""
    lines, repeating = queue.Queue(), Clock.repeating
    monkeypatch.setattr(constants, "DEFAULT_LOCAL_TMP", str(tmp_path))
    monkeypatch.setattr(_progress_board, "SECONDS", 0)
    monkeypatch.setattr(awaited, "_YOUNGEST_SECONDS", 0)
    monkeypatch.setattr(Clock, "repeating", lambda self, _, action: repeating(self, 0.01, action))
    monkeypatch.setattr(_progress.Display(), "display", lambda text, **_: lines.put(text))
    return lines


def progress(**keywords):
    task = {"name": "Join", "run_once": False, "delegate_to": None, "no_log": False, "args": {}, **keywords}
    variables = {"inventory_hostname": "s2", "ansible_play_hosts_all": ["s1", "s2", "s3"], "ansible_play_name": "Grow"}
    return _progress.Progress(SimpleNamespace(**task), variables)


def line_with(words, shown):
    lines = (shown.get(timeout=30) for _ in range(1000))
    return next(line for line in lines if words in line)


def test_a_task_shows_nothing_for_ten_seconds_and_then_once_in_ten(tmp_path):
    board = Board(tmp_path, "one")
    assert [now for now in range(35) if board.post(Entry("Grow", "s1", "", "x", 0, now))] == [10, 20, 30]


def test_hundreds_of_hosts_share_four_lines_and_the_slowest_come_first(tmp_path):
    Board(tmp_path, "killed").post(Entry("Grow", "killed", "", "x", -1, 0))
    Board(tmp_path, "done").post(Entry("Grow", "done", "", "x", -1, 8))
    Board(tmp_path, "done").leave()
    lines = [
        line
        for now in (9, 13)
        for n in reversed(range(200))
        for line in Board(tmp_path, str(n)).post(Entry("Grow", f"a{n}", "", "x", n / 100, now))
    ]
    assert lines == [*(f"WAITING [Grow] a{n} (9 s): x" for n in range(3)), "WAITING [Grow] 197 more hosts"]


def test_a_change_a_retry_and_its_last_failure_are_told_while_they_last(shown):
    seen = []

    def attempt():
        seen.append(awaited.now())
        if len(seen) < 3:
            raise KeelError(f"10.0.0.{len(seen)} is busy. Run again.")

    step = iter([executor.change("restart", "etcd", Clock().retry, attempt, KeelError, 30, 0)])
    executor.execute(step)
    assert seen == ["restart etcd", *(f"restart etcd: waiting up to 30 s (10.0.0.{n} is busy)" for n in (1, 2))]
    assert awaited.now() == ""


def test_a_nodes_gate_tells_what_it_waits_for_and_not_that_it_gave_up(shown, monkeypatch):
    seen = []

    def require_none(_host):
        seen.append(awaited.now())
        if len(seen) < 2:
            raise KeelError("kubelet is down. Next: run site.")

    monkeypatch.setattr(checks, "_require_none", require_none)
    executor.execute(checks.gate(SimpleNamespace(clock=Clock()), 120))
    assert seen[-1] == "waiting up to 120 s (kubelet is down)"


def test_a_command_is_told_without_its_arguments(shown, monkeypatch):
    monkeypatch.setattr(commands.subprocess, "run", lambda *_, **__: awaited.now())
    assert commands.attempt("/opt/bin/helm", "hunter22") == "running helm"


@pytest.mark.parametrize(
    ("no_log", "detail"), [(False, " (got (hidden) and (hidden) at https://(hidden)@r  [2J)"), (True, "")]
)
def test_a_modules_wait_arrives_without_secrets_or_escapes(shown, monkeypatch, no_log, detail):
    task = progress(no_log=no_log, args={"from_run": "join"})
    private = json.dumps({"registry_auth": {"r": {"password": "two. words"}}})
    # The module is another process, whose work the controller does not see by itself.
    monkeypatch.setattr(_progress, "awaited", SimpleNamespace(now=lambda **_: ""))
    with task.shown(), task.listening(LOCAL) as target, awaited.during("fetching") as note:
        note("got two. words and an-s3-key at https://u:p@r \x1b[2J")
        with requests.told({"progress_to": target, "private_settings": private}, ["an-s3-key"], no_log=no_log):
            line = line_with("fetching", shown)
    assert line.startswith("WAITING [Grow] s2 (host 2 of 3, ")
    assert line.endswith(f" s): fetching{detail}")


def test_an_operators_no_log_hides_all_but_the_tasks_name(shown):
    task = progress(no_log=True, run_once=True, delegate_to="s1")
    with awaited.during("installing a private chart"), task.shown(), task.listening(LOCAL) as target:
        line = shown.get(timeout=30)
    assert (target, line.startswith("WAITING [Grow] s1 ("), line.endswith(" s): Join")) == ("", True, True)


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_over_ssh_the_wait_shows_before_the_module_ends_and_stays_out_of_an_error(shown, tmp_path, stream):
    """This ssh loses its connection once the line has been shown."""
    ssh, seen = tmp_path / "ssh", tmp_path / "seen"
    ssh.write_text(f"""#!{sys.executable}
import os, sys, time
print('{telling.MARK}"draining a1"', file=sys.{stream}, flush=True)
for _ in range(3000):
    if os.path.exists("{seen}"):
        print("Connection closed", file=sys.stderr)
        sys.exit(255)
    time.sleep(0.01)
""")
    ssh.chmod(0o755)
    connection = connection_loader.get("ssh", PlayContext())
    connection.set_options(direct={"host": "s2", "ssh_executable": str(ssh), "ssh_args": ""})
    shown.put = lambda line: line.endswith("draining a1") and seen.touch()
    task = progress()
    with (
        pytest.raises(AnsibleConnectionFailure, match="Connection closed") as raised,
        task.shown(),
        task.listening(connection),
    ):
        connection.exec_command("module", sudoable=False)
    assert telling.MARK not in str(raised.value)


def test_a_board_and_a_file_that_cannot_be_written_fail_nothing(shown, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "DEFAULT_LOCAL_TMP", str(tmp_path / "gone"))
    monkeypatch.setattr(Clock, "repeating", lambda _, __, action: contextlib.nullcontext(action()))
    task = progress()
    with task.shown(), task.listening(LOCAL) as target, telling.to(target, str, details=True):
        pass
    assert (shown.empty(), list(tmp_path.iterdir())) == (True, [])
