"""The tools that run and judge the other tests."""

import shutil
import subprocess
import sys

import pytest
import step_coverage
from builders import REPOSITORY
from fakes import memo

BRANCHES = '''"""A docstring."""
from __future__ import annotations
def sign(number):
    """Another."""
    try:
        if number > 0:
            return 1
        elif number == 0:
            return 0
    except TypeError:
        return None
    return -1
'''


def test_coverage_marks_only_the_statements_that_ran():
    namespace, lines = {}, {}
    step_coverage.execute(BRANCHES, "sample.py", namespace, lines)
    assert (namespace["sign"](0), namespace["sign"].__doc__) == (0, "Another.")
    assert set(lines) == {3, 5, 6, 8, 9}
    assert step_coverage.statements(BRANCHES) - set(lines) == {7, 11, 12}


def test_a_remembered_result_is_a_copy_and_follows_a_changed_argument():
    calls, given = [], {"a": 1}
    wrapped = memo.by_value(lambda value: calls.append(value) or [value])
    wrapped(given).clear()
    assert (wrapped(given), len(calls)) == ([{"a": 1}], 1)
    given["a"] = 2
    assert wrapped(given) == [{"a": 2}]


@pytest.mark.parametrize(("second", "word", "status"), [("good", "passed", 0), ("bad", "FAILED", 1)])
def test_the_scenarios_go_on_after_a_failure_and_end_with_a_table(tmp_path, second, word, status):
    programs = {"molecule/lab/lab": "echo >>downs", ".venv/bin/molecule": 'case "$*" in *bad) exit 3;; esac'}
    for name, script in programs.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "tools").mkdir()
    runner = shutil.copy(REPOSITORY / "tools/scenarios.py", tmp_path / "tools")
    done = subprocess.run([sys.executable, runner, "a", second, "c"], capture_output=True, text=True)
    rows = [line.split()[:2] for line in done.stdout.splitlines()[-4:-1]]
    assert (rows, done.returncode) == ([["a", "passed"], [second, word], ["c", "passed"]], status)
    assert len((tmp_path / "downs").read_text()) == 6
    unset = subprocess.run([sys.executable, runner, "addons"], capture_output=True, text=True, env={})
    assert "addons has NOT RUN: KUBEKEEL_LAB_ADDONS is unset" in unset.stdout
    assert len((tmp_path / "downs").read_text()) == 6
