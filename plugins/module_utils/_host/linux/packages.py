"""Distribution packages, through the commands of the host's family."""

from __future__ import annotations

import os
from collections.abc import Sequence

from ..._core.components.proxy import Proxy
from ..._core.distributions.family import Family
from ..._core.errors import KeelError
from . import commands


class Packages:
    def installed(self, family: Family, names: Sequence[str]) -> dict[str, str]:
        """Those of `names` that are, with their upstream versions."""
        ours = {family.package_names.get(name, name): name for name in names}
        rows = (line.split() for line in commands.attempt(*family.query, *ours).stdout.splitlines())
        return {ours[row[1]]: row[-1] for row in rows if row[:1] == ["installed"] and row[1] in ours}

    def install(self, family: Family, names: Sequence[str], proxy: Proxy) -> None:
        env = {**family.environment, **proxy.environment()}
        theirs = [family.package_names.get(name, name) for name in names]
        previous = os.umask(0o022)
        try:
            before = [commands.attempt(*command, timeout=900, env=env) for command in family.before_install]
            done = commands.attempt(*family.install, *theirs, timeout=1800, env=env)
        finally:
            os.umask(previous)
        if done.returncode:
            raise KeelError(
                f"Installing {', '.join(theirs)} failed. Check the host's package sources, and run again.\n"
                + commands.last_lines("".join(each.stderr for each in (*before, done)))
            )
