import os
import socket
import subprocess
from pathlib import Path

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux import isolation

pytestmark = pytest.mark.skipif(
    bool(subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True).returncode),
    reason="Only root can make namespaces.",
)


def output(script, files=None):
    def work(cell):
        cell.start("shell", ("/bin/bash", "-c", f"PATH=/usr/bin; {script}")).wait(30)
        return cell.log("shell")

    return isolation.within([script], files or {}, ["192.0.2.1"], work)


def test_a_program_gets_copies_of_the_files_that_are_named_and_no_others(tmp_path):
    for name, text in {"first": f"see {tmp_path}/second", "second": "", "third": ""}.items():
        (tmp_path / name).write_text(text)
    mounts = Path("/proc/self/mountinfo").read_text()
    said = output(f"echo changed >{tmp_path}/first; ls {tmp_path}; cat /etc/given; id -u", {"/etc/given": "ours\n"})
    assert said.split() == ["first", "second", "ours", "65533"]
    assert (tmp_path / "first").read_text().startswith("see")
    assert Path("/proc/self/mountinfo").read_text() == mounts


def test_it_reaches_no_port_and_sees_no_process_of_the_host():
    with socket.create_server(("127.0.0.1", 0)) as server:
        said = output(f": </dev/tcp/127.0.0.1/{server.getsockname()[1]}; kill -0 {os.getpid()}")
    assert "Connection refused" in said
    assert "No such process" in said
