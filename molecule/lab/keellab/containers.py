"""One-layer container images, written as archives for `ctr images import`."""

import hashlib
import io
import json
import re
import tarfile
from collections.abc import Mapping
from pathlib import Path

from .sources import ARCH
from .system import call

# A path in the image, and either its content or the target of a symbolic link.
Files = Mapping[str, bytes | str]

PAUSE_COMMAND = ["/bin/sh", "-c", "trap 'exit 0' TERM INT; while :; do sleep 86400 & wait; done"]


def busybox_files(debian: Path) -> Files:
    binary = debian / "usr/bin/busybox"
    return {
        **{f"bin/{applet}": "busybox" for applet in call(binary, "--list").split()},
        "bin/busybox": binary.read_bytes(),
        "etc/passwd": b"root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
        "etc/group": b"root:x:0:\nnogroup:x:65534:\n",
    }


def curl_files(debian: Path) -> Files:
    loader = next(debian.glob("usr/lib/*-linux-gnu/ld-linux*")).relative_to(debian)
    listing = call("chroot", debian, f"/{loader}", "--list", "/usr/bin/curl")
    files = {path: (debian / path).read_bytes() for path in re.findall(r"=> /(\S+)", listing)}
    interpreter = f"{'lib64' if ARCH == 'amd64' else 'lib'}/{loader.name}"
    return {**files, interpreter: (debian / loader).read_bytes(), "bin/curl": (debian / "usr/bin/curl").read_bytes()}


def write_archive(path: Path, reference: str, files: Files, settings: Mapping[str, list[str]]) -> None:
    layer = _tar(files, with_tmp=True)
    config = {
        "architecture": ARCH,
        "os": "linux",
        "config": {"Env": ["PATH=/bin"], **settings},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [reference], "Layers": ["layer.tar"]}]
    members = {
        "layer.tar": layer,
        "config.json": json.dumps(config).encode(),
        "manifest.json": json.dumps(manifest).encode(),
    }
    path.write_bytes(_tar(members))


def _tar(files: Files, *, with_tmp: bool = False) -> bytes:
    directories = {str(parent): 0o755 for name in files for parent in Path(name).parents[:-1]}
    if with_tmp:
        directories["tmp"] = 0o1777
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, mode in sorted(directories.items()):
            member = tarfile.TarInfo(name)
            member.type, member.mode = tarfile.DIRTYPE, mode
            tar.addfile(member)
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.mode = 0o755
            if isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
                tar.addfile(member)
            else:
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()
