"""Retries the join until the host is in, or another writer has given it an identity."""

from __future__ import annotations

import contextlib
import logging
import subprocess
from collections.abc import Callable
from dataclasses import replace

from .._core import formats, layout
from .._core.errors import KeelError, UnreachableError
from .._core.inputs import parsers
from .._core.model import state
from .._core.model.following import Following
from .._core.model.state import Prepared
from .._host.host import Host
from .._host.linux import files
from .._host.store import node_files, node_lock, node_package
from .._steps import executor
from .._steps.ephemeral import returning
from .._steps.join import enrolment
from .._steps.join.join import Join
from .._steps.join.terms import Access
from .._steps.node import standby
from .._steps.node.wanted import Wanted
from .._steps.rollout import taking

_LOG = logging.getLogger(__name__)
_PAUSE_SECONDS = 5


def _join(host: Host) -> Join:
    """Reads the file for each attempt, so that a correction needs no restart."""
    asked = returning.join_file_of(host)
    prepared = formats.loads(Prepared, host.disk.read(layout.PREPARED) or formats.dumps(Prepared()), layout.PREPARED)
    # `prepare` names the version of upstream's containerd if it has installed that.
    wanted = Wanted({"containerd_version": parsers.PACKAGE, **prepared.settings, **asked.settings}, asked.roles)
    return Join(host, wanted, Access(wanted.join_urls, asked.token, origin=state.STANDBY))


def _attempt(host: Host, package: str) -> None:
    with node_lock.held(host):
        node_state = node_files.load(host)
        if node_state is None or (node_state.identity.origin == state.STANDBY and not node_state.identity.complete):
            # No playbook has chosen this package, so the node takes the cluster's as soon as it can.
            node_package.save_note(host.disk, Following(package))
            joining = _join(host)
            joining = replace(joining, wanted=taking.for_blank_host(host, joining.wanted, joining.access))
            values = executor.execute(joining.under_lock()).values
            _LOG.info("Joined the cluster %s as %s", values["cluster_name"], values["node_name"])
            # The node password replaces the token from here on, except on a node that may have to join again.
            if not returning.has_use_for(host, joining.access.token):
                files.remove(host.disk, layout.JOIN_FILE)
        standby.retire(host, from_within=True)


def _clusters_package(host: Host, tried: set[str]) -> str:
    """Installs the cluster's package on a blank host. Returns its path, or "" if it was tried or is unavailable."""
    client = enrolment.client(host, _join(host).access)
    with contextlib.suppress(UnreachableError):
        digest = client.package_digest()
        if digest and node_package.path_of(digest) not in tried:
            content = client.package(digest)
            tried.add(node_package.path_of(digest))
            with node_lock.held(host):
                return "" if node_files.load(host) else node_package.install(host.disk, content)
    return ""


def _link(host: Host, package: str) -> None:
    """A node's services run the package that the command leads to when it joins."""
    with node_lock.held(host):
        if not node_files.has_joined(host):
            files.link(host.disk, layout.COMMAND, package)


def main(host: Host, package: str, call: Callable[[list[str]], int] = subprocess.call) -> None:
    """The cluster's package does the joining, since the image's may not understand the servers any more."""
    tried = {package}
    _link(host, package)
    while host.disk.exists(layout.JOIN_FILE):
        try:
            if other := _clusters_package(host, tried):
                _LOG.info("Joining with the cluster's package, %s", other)
                if call([layout.PYTHON, "-I", other, "standby"]) == 0:
                    return
                _LOG.warning("The cluster's package has failed, so this image's own goes on")
                _link(host, package)
            _attempt(host, package)
            return
        except KeelError as error:
            _LOG.warning("Not joined yet: %s", error)
        host.clock.sleep(_PAUSE_SECONDS)
