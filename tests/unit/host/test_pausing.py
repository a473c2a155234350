"""A real process is paused, and goes on whatever becomes of those who paused it."""

import os
import signal
import subprocess
import threading
from pathlib import Path

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.linux import pausing


@pytest.fixture
def pid():
    with subprocess.Popen(["sleep", "20"]) as process:
        # A process that stays paused would hang the test.
        deadline = threading.Timer(10, process.kill)
        deadline.start()
        yield process.pid
        deadline.cancel()
        process.kill()


def next_state(pid, events=os.WSTOPPED | os.WCONTINUED):
    return os.waitid(os.P_PID, pid, events | os.WEXITED).si_code


def test_it_goes_on_when_the_time_is_up(pid):
    pausing.pause(pid, 0.01)
    assert next_state(pid, os.WCONTINUED) == os.CLD_CONTINUED


def test_it_goes_on_when_the_timer_is_killed(pid):
    children = Path("/proc/thread-self/children")
    before = set(children.read_text().split())
    pausing.pause(pid, 60)
    assert next_state(pid) == os.CLD_STOPPED
    (timer,) = set(children.read_text().split()) - before
    os.kill(int(timer), signal.SIGKILL)
    assert next_state(pid) == os.CLD_CONTINUED
