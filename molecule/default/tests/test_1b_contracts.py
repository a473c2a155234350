"""The real adapters keep the contract that the unit tests' fakes keep."""

import runpy

import pytest

from harness import lab
from harness.cluster import stored

CONTRACT = lab.CHECKOUT / "tests/contracts/cases.py"
RUN = """
import sys, tempfile
sys.path.insert(0, "/usr/local/bin/kubekeel")
from kubekeel._host.host import Host
with tempfile.TemporaryDirectory(dir="/var/lib") as folder:
    CASES[{name!r}](Host(), Place(folder, "s1", {ip!r}, "192.168.77.249", {etcd!r}))
"""


@pytest.fixture(scope="module")
def server(cluster):
    return {"ip": lab.addr("s1"), "etcd": stored("s1", "trust.json")["versions"]["etcd"]}


@pytest.mark.parametrize("name", runpy.run_path(str(CONTRACT))["CASES"])
def test_the_real_adapters(server, name):
    done = lab.ssh("s1", "python3 -", stdin=CONTRACT.read_text() + RUN.format(name=name, **server), check=False)
    assert done.returncode == 0, done.stderr
