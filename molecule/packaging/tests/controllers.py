"""A controller as an operator has it: a virtualenv with ansible-core, an empty home, and no ansible.cfg."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from harness import lab

_WARNING = re.compile(r"^.*(?:\[WARNING\]|DEPRECATION WARNING|\w+Warning:).*$", re.MULTILINE)


def call(*words, cwd=None):
    """Outside the lab, which has no route to a package index."""
    done = subprocess.run(words, cwd=cwd, env=lab.environment(), input="", capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def newest_python(at_most=99):
    """The newest python3.N on PATH or in pyenv that can make a virtualenv, else the one that is running."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    folders = [*map(Path, os.get_exec_path()), *sorted(pyenv.glob("versions/*/bin"))]
    for minor in range(min(at_most, 30), 9, -1):
        if minor == sys.version_info.minor:
            break
        for path in (folder / f"python3.{minor}" for folder in folders):
            # A pyenv shim exists also for a version that it refuses to start.
            if path.exists() and subprocess.run([path, "-c", "import ensurepip"], capture_output=True).returncode == 0:
                return path
    return Path(sys.executable)


class Controller:
    def __init__(self, directory, python, requirement):
        self.bin = directory / "bin"
        call(python, "-m", "venv", directory)
        call(self.bin / "python", "-m", "pip", "install", "--quiet", requirement)
        self.kubectl = Path(lab.run("sh", "-c", "command -v kubectl").stdout.strip())
        (directory / "home").mkdir()
        about = self.run(directory / "home", "ansible-playbook", "--version")
        assert "config file = None" in about
        self.version = re.search(r"\[core (\S+)\]", about)[1]
        # Some releases warn about their own dependencies at every start.
        self._own_warnings = set(_WARNING.findall(about))
        print(f"\nansible-core {self.version} on {call(self.bin / 'python', '--version').strip()}")

    def attempt(self, home, *command, cwd=None, **settings):
        """In the lab's network, with nothing of the lab's own environment."""
        path = os.pathsep.join(map(str, [self.bin, self.kubectl.parent, "/usr/bin", "/bin"]))
        given = {"HOME": home, "PATH": path, "LANG": "C.UTF-8", **settings}
        words = ["env", "-i", *(f"{name}={value}" for name, value in given.items()), *command]
        done = lab.run(*words, cwd=cwd or home, check=False)
        return done.returncode, done.stdout + done.stderr

    def run(self, home, *command, cwd=None):
        status, output = self.attempt(home, *command, cwd=cwd)
        assert status == 0, output
        return output

    def check_output(self, output):
        """The installed collection ran, and nothing warned."""
        assert str(lab.CHECKOUT) not in output
        assert set(_WARNING.findall(output)) - self._own_warnings == set()

    def ready_nodes(self, home, kubeconfig):
        listing = self.run(home, "kubectl", "--kubeconfig", kubeconfig, "get", "nodes", "--no-headers")
        return {line.split()[0] for line in listing.splitlines() if line.split()[1] == "Ready"}


def add_lab_settings(inventory_directory, **more):
    """SSH, binaries and images, where Ansible finds them by itself."""
    (inventory_directory / "group_vars").mkdir()
    (inventory_directory / "group_vars/all.json").write_text(json.dumps(json.loads(lab.vars_file().read_text()) | more))
