"""Binaries from the upstream releases or a mirror of them. None is installed before its checksum is right."""

from __future__ import annotations

import http.client
import shutil
import tarfile
import urllib.request
from collections.abc import Sequence
from pathlib import Path

from ..._core import values
from ..._core.components.needs import Binary
from ..._core.components.proxy import Proxy
from ..._core.errors import KeelError
from ..linux import files
from ..linux.disk import Disk

_DISK = Disk()
_KUBERNETES = "https://dl.k8s.io"
_ETCD = "https://github.com"
_SECONDS = 60
_MAX_CHECKSUMS = 1 << 20
_WAY_OUT = (
    "The installed binaries are unchanged. "
    "Check the version, keel_mirror and keel_http_proxy, or use keel_artifacts_dir."
)


def _opener(url: str, proxy: Proxy) -> urllib.request.OpenerDirector:
    """Without a proxy of ours, the environment's counts."""
    through = dict.fromkeys(("http", "https"), proxy.url) if proxy.carries(values.host_of(url)) else {}
    return urllib.request.build_opener(urllib.request.ProxyHandler(through if proxy.url else None))


def _fetch(url: str, checksums_url: str, target: Path, proxy: Proxy) -> None:
    failing, opener = checksums_url, _opener(url, proxy)
    try:
        with opener.open(checksums_url, timeout=_SECONDS) as response:
            rows = [line.split() for line in response.read(_MAX_CHECKSUMS).decode(errors="replace").splitlines()]
        failing = url
        with opener.open(url, timeout=_SECONDS) as response, target.open("wb") as stream:
            shutil.copyfileobj(response, stream, 1 << 20)
    except (OSError, http.client.HTTPException) as error:
        target.unlink(missing_ok=True)
        raise KeelError(f"Downloading {failing} failed: {error}. {_WAY_OUT}") from None
    name = url.rpartition("/")[2]
    expected = [row[0].lower() for row in rows if len(row) == 1 or (row and row[-1].lstrip("*./") == name)]
    if files.sha256(_DISK, target) not in expected:
        target.unlink()
        raise KeelError(f"{url} is cut short or altered: its checksum is not the one in {checksums_url}. {_WAY_OUT}")


def _etcd(binaries: Sequence[Binary], architecture: str, mirror: str, proxy: Proxy) -> None:
    version = binaries[0].version
    folder = f"etcd-v{version}-linux-{architecture}"
    release = f"{mirror or _ETCD}/etcd-io/etcd/releases/download/v{version}"
    archive = files.beside(_DISK, Path(binaries[0].path).with_name(folder))
    _fetch(f"{release}/{folder}.tar.gz", f"{release}/SHA256SUMS", archive, proxy)
    try:
        with tarfile.open(archive) as opened:
            for binary in binaries:
                content = opened.extractfile(f"{folder}/{binary.name}")
                if content is None:
                    raise KeyError(binary.name)
                with files.beside(_DISK, binary.path).open("wb") as stream:
                    shutil.copyfileobj(content, stream, 1 << 20)
                files.commit(_DISK, files.beside(_DISK, binary.path), binary.path, 0o755)
    except (tarfile.TarError, KeyError) as error:
        raise KeelError(f"{release}/{folder}.tar.gz is not an etcd release ({error}). {_WAY_OUT}") from None
    finally:
        archive.unlink()


class Downloads:
    def install(self, binaries: Sequence[Binary], architecture: str, mirror: str, proxy: Proxy) -> None:
        for binary in binaries:
            if binary.product == "kubernetes":
                url = f"{mirror or _KUBERNETES}/release/v{binary.version}/bin/linux/{architecture}/{binary.name}"
                _fetch(url, f"{url}.sha256", files.beside(_DISK, binary.path), proxy)
                files.commit(_DISK, files.beside(_DISK, binary.path), binary.path, 0o755)
        etcd = [binary for binary in binaries if binary.product == "etcd"]
        if etcd:
            _etcd(etcd, architecture, mirror, proxy)
