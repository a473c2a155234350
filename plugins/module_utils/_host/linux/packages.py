from __future__ import annotations

import importlib.util
import os
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence

from ..._core.components.proxy import Proxy
from ..._core.distributions import contents
from ..._core.distributions.family import Family
from ..._core.errors import KeelError
from . import commands

_BUSY_SECONDS = 300


def _when_free(family: Family, command: Sequence[str], env: Mapping[str, str]) -> subprocess.CompletedProcess[str]:
    """A host that has just booted is often updating itself."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        done = commands.attempt(*command, timeout=1800, env=env)
        if not (done.returncode and any(words in done.stderr for words in family.busy)) or time.monotonic() > deadline:
            return done
        time.sleep(2)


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
            found[package] = "" if importlib.util.find_spec(library) else f"the Python library {library}"
        return {package: what for package, what in found.items() if what}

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
