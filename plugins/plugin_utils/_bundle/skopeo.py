"""Pulls images as the nodes would: through their mirrors and proxy, with their CAs and logins.

The controller's own policy.json and registries.conf apply, and so does its `skopeo login` where we have no login.
"""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from ansible import constants

from ...module_utils._core.components import registries, registry_logins
from ...module_utils._core.components.proxy import Proxy
from ...module_utils._core.errors import KeelError
from ...module_utils._host.linux import commands
from .order import Source

_SECONDS = 4 * 3600


def program() -> str:
    if not (found := shutil.which("skopeo")):
        raise KeelError.unchanged(
            "bundle needs skopeo on the controller, to fetch images.", "Install it, as with apt-get install skopeo."
        )
    return found


def _access(url: str, source: Source, home: Path, prefix: str) -> list[str]:
    """Writes the login and the CA into `home`, and returns the options that name them."""
    parts = urlsplit(url)
    host, options = parts.netloc.lower(), [f"--{prefix}tls-verify=false"] if parts.scheme == "http" else []
    known_as = registries.HUB if host == "docker.io" else host
    if login := source.get("registry_auth", {}).get(known_as):
        (home / "auth.json").write_text(json.dumps({"auths": {host: {"auth": registry_logins.encoded(login)}}}))
        options.append(f"--{prefix}authfile={home}/auth.json")
    if authority := source.get("registry_cas", {}).get(host):
        (home / "ca.crt").write_text(authority)
        options.append(f"--{prefix}cert-dir={home}")
    return options


def _run(url: str, source: Source, architecture: str, command: str, *arguments: str) -> str:
    with tempfile.TemporaryDirectory(dir=constants.DEFAULT_LOCAL_TMP) as home:
        done = commands.attempt(
            program(),
            *("--override-os=linux", f"--override-arch={architecture}", command, "--retry-times=2"),
            *_access(url, source, Path(home), "src-" if command == "copy" else ""),
            f"docker://{url.partition('://')[2]}",
            *arguments,
            timeout=_SECONDS,
            # A credential helper is on the operator's PATH.
            env={**Proxy.of(source).environment(), "PATH": os.environ["PATH"]},
        )
    if done.returncode:
        raise KeelError(commands.last_lines(done.stderr.rpartition(' msg="')[2].replace('\\"', "").rstrip('" \n'), 1))
    return done.stdout


def places(image: str, source: Source) -> list[str]:
    return registries.places(image, source.get("registry_mirrors", {}))


def pull(url: str, source: Source, architecture: str, folder: Path) -> bool:
    """Returns False if the image is not made for the architecture. skopeo checks each part against its digest."""
    listed = json.loads(_run(url, source, architecture, "inspect", "--raw")).get("manifests")
    if listed is None:
        # skopeo would copy an image of one architecture, whichever is asked for.
        platforms = [json.loads(_run(url, source, architecture, "inspect", "--config"))]
    else:
        platforms = [each.get("platform", {}) for each in listed]
    if ("linux", architecture) not in [(each.get("os"), each.get("architecture")) for each in platforms]:
        return False
    _run(url, source, architecture, "copy", f"dir:{folder}", "--quiet")
    return True
