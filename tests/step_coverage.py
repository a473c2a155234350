"""A pytest plugin that fails the run if it leaves too many statements of `_steps` out.

Before Python 3.12, coverage.py traces every call, which doubles the time of the fakes. This puts a mark before each
statement of `_steps` as it is imported, and leaves all other code alone.
"""

import ast
import importlib.machinery
import sys
from pathlib import Path

import pytest

STEPS = Path(__file__).resolve().parents[1] / "plugins/module_utils/_steps"
LEAST_PERCENT = 85
_MARKS = "__lines_run__"
# By file, the lines of the statements that have run.
_run = {}


def _counts(statement):
    """A docstring and `from __future__` must stay first, and neither they nor `...` do anything."""
    is_constant = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return isinstance(statement, ast.stmt) and not is_constant and getattr(statement, "module", "") != "__future__"


def statements(source):
    return {node.lineno for node in ast.walk(ast.parse(source)) if _counts(node)}


def _with_mark(statement):
    if not _counts(statement):
        return [statement]
    target = ast.Subscript(ast.Name(_MARKS, ast.Load()), ast.Constant(statement.lineno), ast.Store())
    return [ast.copy_location(ast.Assign([target], ast.Constant(True)), statement), statement]


def execute(source, path, namespace, lines):
    """Whenever a statement of `source` runs, now or later, its line becomes a key of `lines`."""
    tree = ast.parse(source)
    for node in list(ast.walk(tree)):
        for name in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(node, name, None), list):
                setattr(node, name, [each for statement in block for each in _with_mark(statement)])
    namespace[_MARKS] = lines
    exec(compile(ast.fix_missing_locations(tree), path, "exec", dont_inherit=True), namespace)


class _Loader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module):
        path = Path(self.path).resolve()
        execute(path.read_text(), self.path, vars(module), _run.setdefault(str(path), {}))


class _Finder(importlib.machinery.PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        spec = super().find_spec(name, path, target) if "._steps" in name else None
        if not (spec and spec.origin and Path(spec.origin).resolve().is_relative_to(STEPS)):
            return None
        spec.loader = _Loader(name, spec.origin)
        return spec


def pytest_load_initial_conftests():
    sys.meta_path.insert(0, _Finder)


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node):
    for path, lines in getattr(node, "workeroutput", {}).get(_MARKS, {}).items():
        _run.setdefault(path, {}).update(lines)


def _missed():
    """Returns the number of statements, and by file the lines of those that have not run."""
    found = {path: statements(path.read_text()) for path in sorted(STEPS.rglob("*.py"))}
    return sum(map(len, found.values())), {path: lines - set(_run.get(str(path), ())) for path, lines in found.items()}


def pytest_sessionfinish(session):
    if hasattr(session.config, "workeroutput"):
        session.config.workeroutput[_MARKS] = _run
        return
    total, missed = _missed()
    percent = 100 - 100 * sum(map(len, missed.values())) / total
    if percent < LEAST_PERCENT:
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED
    if percent < LEAST_PERCENT or session.config.get_verbosity() > 0:
        print(*(f"\n{path.relative_to(STEPS)}: {sorted(lines)}" for path, lines in missed.items() if lines))
    print(f"\n{percent:.1f}% of the {total} statements in _steps have run. {LEAST_PERCENT}% must.")
