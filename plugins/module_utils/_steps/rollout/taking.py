"""An agent gets the files of another version from the servers, so that an air gap needs no other source."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..._core import formats, layout
from ..._core.components import needs
from ..._core.components.needs import Binary
from ..._core.components.proxy import Proxy
from ..._core.distributions import supported
from ..._core.errors import KeelError, UnreachableError, refuse_all
from ..._core.model import protocol, roles, tokens
from ..._core.model.rollout import File, Question, Reply
from ..._core.model.settings import Versions
from ..._core.model.survey import Installed, InventoryHost
from ..._core.rules import runtimes, upgrading
from ..._host.host import Host
from ..._host.linux import files
from ..._host.remote.join_client import JoinClient
from ..._host.store import node_files, programs
from ..join import enrolment
from ..join.terms import Access
from ..node import blank_host, node_info
from ..node.wanted import Wanted
from . import supply

_LOG = logging.getLogger(__name__)
_MEBIBYTE = 1 << 20
_SPARE_BYTES = 200 * _MEBIBYTE
_PASSING_SECONDS = 10


class DamagedError(KeelError):
    """What a server has sent is not what it had offered."""


def ask(client: JoinClient, route: str, question: Question) -> Reply:
    url, data = client.first(route, question)
    return formats.loads(Reply, data, f"The answer of {url}")


def lacking(host: Host, version: str, variables: Mapping[str, Any]) -> list[Binary]:
    whole = programs.whole(host.disk)
    return [each for each in needs.binaries((roles.WORKER,), Versions(version), variables) if each.path not in whole]


def _refuse_unfit(host: Host, version: str, variables: Mapping[str, Any]) -> None:
    """No playbook has surveyed this host."""
    family = supported.family_of(host.system.name())
    packaged = host.packages.installed(family, ["containerd"]) if family else {}
    survey = replace(
        node_info.basics(host),
        installed=Installed(containerd=packaged.get("containerd", "")),
        cgroup_v2=host.disk.exists("/sys/fs/cgroup/cgroup.controllers"),
    )
    node = InventoryHost("", (roles.WORKER,), dict(variables), survey=survey)
    way_out = "No playbook reaches this host, so do that in its image, or put it in the inventory."
    refuse_all([f"{problem} {way_out}" for problem in upgrading.runtime(node, version)])


@dataclass(frozen=True)
class Taker:
    host: Host
    client: JoinClient
    # This has the node's name and its credentials.
    asker: Question

    def _pieces(self, server: JoinClient, path: str, size: int) -> Iterator[bytes]:
        for offset in range(0, size, supply.PIECE):
            question = replace(self.asker, paths=(path,), offset=offset)
            yield self.host.clock.retry(
                lambda asked=question: server.first(protocol.FILE, asked)[1],  # type: ignore[misc]
                UnreachableError,
                _PASSING_SECONDS,
                pause=1,
            )

    def _copy(self, server: JoinClient, path: str, offered: File) -> None:
        disk, digest, is_archive = self.host.disk, hashlib.sha256(), path.startswith(layout.IMAGES)
        # containerd keeps an image once as it came, and once unpacked.
        needed, free = offered.size * (3 if is_archive else 1) + _SPARE_BYTES, disk.free_bytes(layout.PROGRAMS)
        if free < needed:
            raise KeelError(
                f"{path} needs {needed // _MEBIBYTE} MiB of room, and has {free // _MEBIBYTE}. Make room there."
            )
        with files.replacing(disk, path, 0o644 if is_archive else 0o755, f"{path} cannot be written") as written:
            with disk.open(written, "wb") as stream:
                for piece in self._pieces(server, path, offered.size):
                    digest.update(piece)
                    stream.write(piece)
            if digest.hexdigest() != offered.sha256:
                raise DamagedError(f"{server.urls[0]} has sent {path} with a wrong SHA-256. Run site on that server.")
        programs.note(disk, [path], offered.sha256)
        _LOG.info("Got %s from %s", path, server.urls[0])

    def _from_server(self, url: str, paths: tuple[str, ...], images: tuple[str, ...]) -> bool:
        """Returns whether that server has offered anything."""
        host, server = self.host, replace(self.client, urls=[url])
        question = replace(self.asker, architecture=host.system.architecture(), paths=paths, images=images)
        offered, whole = ask(server, protocol.OFFER, question).files, programs.whole(host.disk)
        # The archives come first, so a host that has its binaries has everything.
        for path in sorted(offered, key=lambda path: path in paths):
            if path not in whole and (path in paths or supply.ARCHIVE.fullmatch(path)):
                self._copy(server, path, offered[path])
        return bool(offered)

    def take(self, version: str, variables: Mapping[str, Any], images: tuple[str, ...], mirror: str) -> None:
        """`variables` are the node's settings for that version. What no server has is downloaded as `prepare` does."""
        host = self.host
        _refuse_unfit(host, version, variables)
        silent, damaged = [], []
        for url in self.client.urls:
            try:
                paths = tuple(each.path for each in lacking(host, version, variables))
                if self._from_server(url, paths, images) and not lacking(host, version, variables):
                    return
            except UnreachableError as error:
                silent.append(str(error))
            except DamagedError as error:
                damaged.append(str(error))
        if not (missing := lacking(host, version, variables)):
            return
        if len(silent) == len(self.client.urls):
            raise UnreachableError(", ".join(silent))
        architecture = needs.ARCHITECTURES[host.system.architecture()]
        try:
            host.downloads.install(missing, architecture, mirror, Proxy.of(variables))
        except KeelError as error:
            names, causes = ", ".join(each.path for each in missing), " ".join([*damaged, *silent, str(error)])
            raise KeelError(f"No server gave it {names} for {architecture}. {causes}") from None
        programs.note(host.disk, [each.path for each in missing])


def for_blank_host(host: Host, wanted: Wanted, access: Access) -> Wanted:
    """An agent from an image of other versions gets the cluster's before it joins, and so never runs its own."""
    if roles.is_server(wanted.roles):
        return wanted
    client = enrolment.client(host, access)
    asker = Question(blank_host.new_name(host, wanted), node_files.password(host), tokens.parse(access.token).secret)
    try:
        reply = ask(client, protocol.OFFER, asker)
    except UnreachableError:
        # The join that follows says what is wrong, or does without servers of an earlier release.
        return wanted
    version = reply.goal.kubernetes
    own = {**wanted.stated, **runtimes.of_new_node(programs.whole(host.disk), version, wanted.stated)}
    variables = {**own, **reply.goal.runtime_for(own)}
    if lacking(host, version, variables):
        images = variables["pause_image"], client.ask(protocol.CLUSTER)[1].trust.settings.coredns_image
        Taker(host, client, asker).take(version, variables, images, reply.rules.mirror)
    return replace(wanted, settings=variables)
