"""No binary is installed before its checksum is right."""

from __future__ import annotations

import errno
import http.client
import shutil
import tarfile
import time
import urllib.error
import urllib.request
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from pathlib import Path

from ..._core import awaited, values
from ..._core.components import upstream
from ..._core.components.needs import Binary, way_around
from ..._core.components.proxy import Proxy
from ..._core.errors import KeelError
from ..linux import files
from ..linux.disk import Disk

_DISK = Disk()
_SECONDS = 60
# These seconds pass before each retry.
_PAUSES = (1, 2, 4, 8)
_MAX_CHECKSUMS = 1 << 20
_WAY_OUT = (
    "The installed binaries are unchanged. "
    "Check the version, keel_mirror and keel_http_proxy, or use keel_artifacts_dir."
)


class MissingError(KeelError):
    """The source has answered that it has no such file, or will not give it. A bucket says the latter for both."""


def _opener(url: str, proxy: Proxy) -> urllib.request.OpenerDirector:
    """Without a proxy of ours, the environment's counts."""
    through = dict.fromkeys(("http", "https"), proxy.url) if proxy.carries(values.host_of(url)) else {}
    return urllib.request.build_opener(urllib.request.ProxyHandler(through if proxy.url else None))


def _is_refusal(error: Exception) -> bool:
    """A refusal is an answer that a retry would not change."""
    passing = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
    return isinstance(error, urllib.error.HTTPError) and error.code < 500 and error.code not in passing


def _copy(url: str, target: Path, proxy: Proxy) -> None:
    with (
        awaited.during(f"downloading {url.rpartition('/')[2]}") as note,
        _opener(url, proxy).open(url, timeout=_SECONDS) as response,
        target.open("wb") as stream,
    ):
        size = f" of {response.length >> 20}" if response.length else ""
        while block := response.read(1 << 20):
            stream.write(block)
            note(f"{stream.tell() >> 20}{size} MiB")
        # Reading in blocks, Python takes a connection that was closed early for the end.
        if response.length:
            raise ConnectionError(f"it was cut short by {response.length} bytes")


def _get(url: str, target: Path, proxy: Proxy, pauses: Sequence[int]) -> None:
    try:
        _copy(url, target, proxy)
    except (OSError, http.client.HTTPException) as error:
        target.unlink(missing_ok=True)
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise
        if _is_refusal(error) or not pauses:
            kind = MissingError if _is_refusal(error) else KeelError
            raise kind(f"Downloading {url} failed: {error}.") from None
        time.sleep(pauses[0])
        _get(url, target, proxy, pauses[1:])


def _fetch(url: str, checksums_url: str, target: Path, proxy: Proxy, pauses: Sequence[int]) -> None:
    _get(checksums_url, target, proxy, pauses)
    with target.open(errors="replace") as stream:
        rows = [line.split() for line in stream.read(_MAX_CHECKSUMS).splitlines()]
    _get(url, target, proxy, pauses)
    name = url.rpartition("/")[2]
    expected = [row[0].lower() for row in rows if len(row) == 1 or (row and row[-1].lstrip("*./") == name)]
    if files.sha256(_DISK, target) not in expected:
        target.unlink()
        raise KeelError(f"{url} is cut short or altered: its checksum is not the one in {checksums_url}.")


def _unpack(archive: Path, url: str, members: Mapping[str, Path]) -> None:
    try:
        with tarfile.open(archive) as opened:
            for member, path in members.items():
                content = opened.extractfile(member)
                if content is None:
                    raise KeyError(member)
                with files.replacing(_DISK, path, 0o755) as written, written.open("wb") as stream:
                    shutil.copyfileobj(content, stream, 1 << 20)
    except (tarfile.TarError, KeyError) as error:
        raise KeelError(f"{url} is not a release of that product ({error}).") from None
    finally:
        archive.unlink()


def _install(url: str, checksums_url: str, members: Mapping[str, Path], proxy: Proxy, pauses: Sequence[int]) -> None:
    path = next(iter(members.values()))
    if "" in members:
        with files.replacing(_DISK, path, 0o755) as written:
            _fetch(url, checksums_url, written, proxy, pauses)
    else:
        archive = files.beside(_DISK, path.with_name("download"))
        _fetch(url, checksums_url, archive, proxy, pauses)
        _unpack(archive, url, members)


def together(binaries: Sequence[Binary], architecture: str) -> list[list[Binary]]:
    """Groups the binaries that come in one download."""
    by_url: dict[str, list[Binary]] = {}
    for binary in binaries:
        by_url.setdefault(upstream.published(binary, architecture, "").url, []).append(binary)
    return list(by_url.values())


def download(paths: Mapping[Binary, Path], architecture: str, mirror: str, proxy: Proxy, *, once: bool = False) -> None:
    """Takes one group of `together`, with the place for each binary. A full disk raises OSError."""
    places = {upstream.published(binary, architecture, mirror): path for binary, path in paths.items()}
    first, members = next(iter(places)), {place.member: path for place, path in places.items()}
    _install(first.url, first.checksums_url, members, proxy, () if once else _PAUSES)


class Downloads:
    def install(
        self, binaries: Sequence[Binary], architecture: str, mirror: str, proxy: Proxy, *, once: bool = False
    ) -> None:
        for group in together(binaries, architecture):
            try:
                download({each: Path(each.path) for each in group}, architecture, mirror, proxy, once=once)
            except KeelError as error:
                raise KeelError(f"{error} {_WAY_OUT}{way_around(group)}") from None
            except OSError as error:
                raise KeelError(f"{group[0].path} cannot be written: {error.strerror}. {files.MAKE_ROOM}") from None
