"""Packs an image as an OCI archive, which containerd imports under the name that pods ask for.

skopeo's own archives cannot be named by a digest, or else lack the list of names that nodes read.
"""

from __future__ import annotations

import hashlib
import io
import json
import re
import tarfile
from pathlib import Path

from ...module_utils._core.errors import KeelError

_OCI_MANIFEST = "application/vnd.oci.image.manifest.v1+json"


def file_name(image: str) -> str:
    """A disk that is carried into an air gap often takes no colon, and does not tell capitals apart."""
    readable = re.sub(r"[^\w.-]", "_", re.sub(r"@sha256:(\w{12})\w+", r"@\1", image))[-100:].lstrip(".")
    return f"{readable}-{hashlib.sha256(image.encode()).hexdigest()[:8]}.tar"


def pack(folder: Path, image: str, target: Path) -> None:
    """Takes the files out of a folder that skopeo has written as `dir:`. The same image gives the same bytes."""
    raw = (folder / "manifest.json").read_bytes()
    manifest, digest = json.loads(raw), hashlib.sha256(raw).hexdigest()
    if "layers" not in manifest:
        raise KeelError("it has Docker's first format, which containerd 2 refuses")
    blobs = [f"blobs/{each['digest'].replace(':', '/')}" for each in (manifest["config"], *manifest["layers"])]
    entry = {
        "mediaType": manifest.get("mediaType", _OCI_MANIFEST),
        "digest": f"sha256:{digest}",
        "size": len(raw),
        "annotations": {"io.containerd.image.name": image},
    }
    texts = {
        "oci-layout": json.dumps({"imageLayoutVersion": "1.0.0"}).encode(),
        "index.json": json.dumps({"schemaVersion": 2, "manifests": [entry]}).encode(),
        "manifest.json": json.dumps([{"Config": blobs[0], "RepoTags": [image], "Layers": blobs[1:]}]).encode(),
        f"blobs/sha256/{digest}": raw,
    }
    with tarfile.open(target, "w") as archive:
        for name, content in texts.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
        for name in dict.fromkeys(blobs):
            member, blob = tarfile.TarInfo(name), folder / Path(name).name
            member.size = blob.stat().st_size
            with blob.open("rb") as stream:
                archive.addfile(member, stream)
            blob.unlink()
