"""What a fresh machine lacks: Debian tools, the virtualenv, and the checkout as a collection."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from .layout import CACHE, CHECKOUT, VENV
from .system import call, locked, say

_PACKAGE_OF = {
    "ip": "iproute2",
    "mmdebstrap": "mmdebstrap",
    "mke2fs": "e2fsprogs",
    "mount": "mount",
    "nft": "nftables",
    "nsenter": "util-linux",
    "ssh": "openssh-client",
    "systemd-nspawn": "systemd-container",
    # The scenarios judge the cluster with these.
    "age": "age",
    "script": "bsdutils",
    "curl": "curl",
    "openssl": "openssl",
}


def install(packages: list[str]) -> None:
    if not packages:
        return
    say(f"installing {' '.join(packages)}")
    apt = [*(["sudo"] if os.geteuid() else []), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get"]
    call(*apt, "update")
    call(*apt, "install", "--yes", "--no-install-recommends", *packages)


def ensure_machine_tools() -> None:
    missing = [package for tool, package in _PACKAGE_OF.items() if not shutil.which(tool)]
    if not Path("/usr/share/keyrings/debian-archive-keyring.gpg").exists():
        missing.append("debian-archive-keyring")
    if not Path("/etc/ssl/certs/ca-certificates.crt").exists():
        missing.append("ca-certificates")
    install(missing)


def _python() -> str:
    """The distribution's build of this version is optimised, and a fifth faster than a plain one such as pyenv's."""
    return shutil.which(f"python3.{sys.version_info.minor}", path="/usr/bin") or os.path.realpath(sys.executable)


def ensure_venv() -> None:
    requirements = CHECKOUT / "requirements-dev.txt"
    wanted = f"# {VENV}\n{requirements.read_text()}"  # a virtualenv does not survive a move
    stamp = VENV / "installed.txt"
    with locked(VENV / "install.lock"):
        if stamp.exists() and stamp.read_text() == wanted:
            return
        if stamp.exists() and not stamp.read_text().startswith(f"# {VENV}\n"):
            shutil.rmtree(VENV / "lib")
        python = _python()
        if subprocess.call([python, "-c", "import ensurepip"], stderr=subprocess.DEVNULL):
            install(["python3-venv"])
        say("installing requirements-dev.txt into .venv")
        # venv would keep the links to another interpreter.
        for link in VENV.glob("bin/python*"):
            link.unlink()
        call(python, "-m", "venv", VENV)
        call(VENV / "bin/python", "-m", "pip", "install", "--quiet", "--requirement", requirements)
        stamp.write_text(wanted)


def collections_path(parent: Path = CACHE) -> Path:
    """A directory in which Ansible finds this checkout as kubekeel.cluster."""
    root = parent / f"collections-{hashlib.sha256(bytes(CHECKOUT)).hexdigest()[:12]}"
    link = root / "ansible_collections/kubekeel/cluster"
    with locked(root / "lock"):
        if not link.is_symlink():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(CHECKOUT)
    return root
