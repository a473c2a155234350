"""Runs ansible-lint with all its rules, and spares it repeated work.

This reaches into ansible-lint, which is why requirements-dev.txt holds it to one minor version.
"""

import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ansible_compat.runtime import Runtime
from ansiblelint import __main__ as lint
from ansiblelint import file_utils
from ansiblelint.runner import Runner

_check_each = Runner._map_syntax_check_workers
_match_kind = file_utils._match_kind_from_globs
_has_playbook = Runtime.has_playbook
_passed: set[Path] = set()
_kinds: dict[str, Any] = {}


def _check_by_folder(runner: Runner, worker: Callable[[Any], Any], files: list[file_utils.Lintable]) -> Any:
    """One start of Ansible checks a folder's playbooks. If it finds a fault, ansible-lint checks each, to name it."""
    playbooks = [each for each in files if each.kind == "playbook"]
    left = [each for each in files if each.kind != "playbook"]
    for folder in {each.path.parent for each in playbooks}:
        together = [each for each in playbooks if each.path.parent == folder]
        command: list[str | Path] = ["ansible-playbook", "--syntax-check", *(each.path for each in together)]
        if subprocess.run(command, input=b"", capture_output=True, env=runner.app.runtime.environ).returncode:
            left += together
        else:
            _passed.update(each.path.resolve() for each in together)
    return _check_each(runner, worker, left)


def _has_playbook_or_passed(runtime: Runtime, playbook: str, *, basedir: Path | None = None) -> bool:
    """ansible-lint checks a playbook's syntax again wherever it is imported."""
    return Path(basedir or "", playbook).resolve() in _passed or _has_playbook(runtime, playbook, basedir=basedir)


def _match_kind_once(*arguments: Any) -> Any:
    """ansible-lint matches a role's files against every pattern again for each task that imports the role."""
    key = repr(arguments)
    if key not in _kinds:
        _kinds[key] = _match_kind(*arguments)
    return _kinds[key]


if __name__ == "__main__":
    Runner._map_syntax_check_workers = _check_by_folder  # type: ignore[method-assign, assignment]
    Runtime.has_playbook = _has_playbook_or_passed  # type: ignore[method-assign, assignment]
    file_utils._match_kind_from_globs = _match_kind_once  # type: ignore[assignment]
    lint._run_cli_entrypoint()
