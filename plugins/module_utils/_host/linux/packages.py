from __future__ import annotations

import importlib.machinery
import inspect
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from ..._core import awaited, layout
from ..._core.components.proxy import Proxy
from ..._core.distributions import contents
from ..._core.distributions.family import Family
from ..._core.errors import KeelError
from . import commands, library_trials

_BUSY_SECONDS = 300
_TRIAL_SECONDS = 30
# The sync service answers many surveys, and so remembers each trial that passed, with the libraries' last change.
_PASSED: set[tuple[str, float]] = set()


def _when_free(family: Family, command: Sequence[str], env: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
    """A host that has just booted is often updating itself."""
    deadline = time.monotonic() + _BUSY_SECONDS
    with awaited.retries(_BUSY_SECONDS) as failed:
        while True:
            done = commands.attempt(*command, timeout=1800, env=env)
            is_busy = done.returncode and any(words in done.stderr for words in family.busy)
            if not is_busy or time.monotonic() > deadline:
                return done
            failed(KeelError("Another program holds the package manager's lock."))
            time.sleep(2)


def _libraries_changed() -> float:
    """Returns when a library last came, went or was replaced. pip and dpkg keep a file's own time, but not this one."""
    folders = [Path(each) for each in sys.path if each.endswith("-packages") and os.path.isdir(each)]
    entries = (entry for folder in folders for entry in (folder, *folder.iterdir()) if entry.name != "__pycache__")
    return max((entry.lstat().st_ctime for entry in entries), default=0)


def _tried(libraries: Sequence[str], seconds: float) -> subprocess.CompletedProcess[str]:
    """The trial has a process of its own, since nothing could interrupt a library that hangs in this one."""
    program = inspect.getsource(library_trials)
    return commands.attempt(layout.PYTHON, "-I", "-B", "-", *libraries, stdin=program, timeout=seconds)


def _faults(libraries: Mapping[str, str]) -> dict[str, str]:
    """The libraries share most of their imports, so they are tried one by one only to tell which is at fault."""
    if len(libraries) > 1 and not _tried(list(libraries.values()), _TRIAL_SECONDS / 5).returncode:
        return dict.fromkeys(libraries, "")
    return {name: _fault(library) for name, library in libraries.items()}


def _fault(library: str) -> str:
    done = _tried([library], _TRIAL_SECONDS)
    if done.returncode == commands.TIMED_OUT:
        return f"hangs: a trial did not finish within {_TRIAL_SECONDS} s"
    cause = commands.last_lines(done.stderr, 1).rstrip(".") or f"its process ended with {done.returncode}"
    return f"fails a trial: {cause}" if done.returncode else ""


class Packages:
    def installed(self, family: Family, names: Sequence[str]) -> dict[str, str]:
        """Maps each installed or provided name to its package's upstream version."""
        ours, found = {family.package_names.get(name, name): name for name in names}, {}
        for row in (line.split(" ", 2) for line in commands.attempt(*family.query).stdout.splitlines()):
            provided = [each.split()[0] for each in row[-1].split(",") if each] if row[0] == "installed" else []
            found.update({ours[name]: row[1] for name in provided if name in ours})
        return found

    def absent(self) -> dict[str, str]:
        """Maps each package to its missing programs and libraries."""
        found = {
            package: " and ".join(each for each in programs if not shutil.which(each, path=os.pathsep.join(folders)))
            for package, (folders, programs) in contents.PROGRAMS.items()
        }
        for package, library in contents.LIBRARIES.items():
            # This looks at the disk also in a service that has imported the library.
            found[package] = (
                "" if importlib.machinery.PathFinder.find_spec(library) else f"the Python library {library}"
            )
        return {package: what for package, what in found.items() if what}

    def broken(self, names: Collection[str], worked_at: float = 0) -> dict[str, str]:
        """Maps those packages to their Python libraries' faults. It tries none unless one is newer than `worked_at`."""
        changed = _libraries_changed()
        if changed < worked_at:
            return {}
        due = (name for name in contents.LIBRARIES if name in names and (name, changed) not in _PASSED)
        faults = _faults({name: contents.LIBRARIES[name] for name in due})
        _PASSED.update((name, changed) for name, fault in faults.items() if worked_at and not fault)
        return {name: fault for name, fault in faults.items() if fault}

    def install(self, family: Family, names: Sequence[str], proxy: Proxy) -> None:
        env = {**family.environment, **proxy.environment()}
        theirs = [family.package_names.get(name, name) for name in names]
        previous = os.umask(0o022)
        try:
            before = [_when_free(family, command, env) for command in family.before_install]
            done = _when_free(family, (*family.install, *theirs), env)
        finally:
            os.umask(previous)
        if done.returncode:
            raise KeelError(
                f"Installing {', '.join(theirs)} failed, and no package was removed for it. Check the host's package "
                "sources, and run again.\n" + commands.last_lines("".join(each.stderr for each in (*before, done)))
            )
