"""Runs the adapters' contracts on a lab host, with the node package that is installed there."""

import runpy

from . import lab

_FILES = [lab.CHECKOUT / "tests/contracts" / name for name in ("stand_ins.py", "cases.py")]
_RUN = """
import sys, tempfile
sys.path.insert(0, "/usr/local/bin/kubekeel")
from kubekeel._host.host import Host
with tempfile.TemporaryDirectory(dir="/var/lib") as folder, serving() as url:
    CASES[{case!r}](Host(), Place(folder, {host!r}, url=url, **{place!r}))
"""
CASES = list(runpy.run_path(str(_FILES[-1]))["CASES"])


def check(host, case, python="python3 -", **place):
    program = "".join(path.read_text() for path in _FILES) + _RUN.format(case=case, host=host, place=place)
    done = lab.ssh(host, python, stdin=program, check=False)
    assert done.returncode == 0, done.stderr
