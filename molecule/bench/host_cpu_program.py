"""Runs on a node: prints the CPU seconds that all of its processes have used so far, by unit."""

import collections
import contextlib
import json
import os
import re
import time
from pathlib import Path

used: dict[str, float] = collections.defaultdict(float)
for folder in Path("/proc").glob("[0-9]*"):
    with contextlib.suppress(OSError):
        groups = (folder / "cgroup").read_text()
        unit = re.search(r"/(?:kubekeel-)?([^/]+)\.service|(kubepods)", groups)
        fields = (folder / "stat").read_text().rpartition(")")[2].split()
        # Ticks are too coarse for an idle process, so this is its clock, as clock_getcpuclockid(3) gives it.
        own = time.clock_gettime((~int(folder.name) << 3) | 2)
        of_ended_children = (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
        name = unit[1] or "pods" if unit else "other"
        # The measurement itself comes over SSH.
        if name != "ssh" and "/user.slice/" not in groups:
            used[name] += own + of_ended_children
print(json.dumps({"at": time.monotonic(), "used": used}))
