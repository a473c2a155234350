"""`make demo`, as on a fresh machine."""

import re
import subprocess

from harness import lab


def test_the_command_that_it_prints_reaches_the_application():
    fresh = {name: value for name, value in lab.environment().items() if name != "KUBEKEEL_LAB_ADDONS"}
    how = {"cwd": lab.CHECKOUT, "env": fresh, "stdin": subprocess.DEVNULL, "text": True, "timeout": 1200}
    done = subprocess.run(["make", "demo"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **how)
    print(done.stdout)
    assert done.returncode == 0
    command = re.search(r"^Reach the application: +(.*)", done.stdout, re.MULTILINE)[1]
    assert subprocess.check_output(["sh", "-c", command], **how) == "hello\n"
