"""Survey this host. It reads only, and needs only the standard library."""

from __future__ import annotations

import os
import socket
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..._core import layout
from ..._core.components import needs, units
from ..._core.model import roles, tokens
from ..._core.model.survey import Installed, Membership, Survey
from ..._host.linux import files, packages, system
from ..._host.remote import health
from ..._host.store import node_files, revisions, snapshots
from ..._host.store.node_files import NodeState


def basics() -> Survey:
    return Survey(socket.gethostname(), system.name(), os.uname().machine, os.path.isdir("/run/systemd/system"))


def _installed() -> Installed:
    root = Path(layout.PROGRAMS)
    found = [*root.glob("*/v*/[!.]*"), *Path(layout.IMAGES).glob("[!.]*"), *Path(layout.PACKAGES).glob("[!.]*")]
    package = files.link_target(layout.COMMAND)
    return Installed(
        packages.installed(needs.EVERY_PACKAGE), tuple(sorted(map(str, found))), package, packages.version("containerd")
    )


def _membership(own: NodeState, given_tokens: Sequence[str]) -> Membership:
    trust, node = own.trust, own.node
    offered = [token.secret for token in map(tokens.parse, given_tokens) if token.role == "server"]
    known = any(tokens.matches(secret, tokens.digest(held)) for secret in offered for held in own.tokens)
    return Membership(
        cluster_id=own.identity.cluster_id,
        cluster_name=trust.name,
        node=node,
        origin=own.identity.origin,
        complete=own.identity.complete,
        epoch=trust.epoch,
        generation=trust.generation,
        pin=trust.pin,
        rotation_phase=trust.rotation.phase,
        settings=trust.settings,
        versions=trust.versions,
        running=own.config.versions,
        kubelet_version=own.config.kubelet_version,
        on_trial=revisions.is_unverified(),
        servers=own.directory.servers,
        serving=node.is_server and health.is_healthy(units.DATASTORE if node.has_etcd else units.APISERVER),
        wrong_token=node.is_server and bool(offered) and not known,
    )


def run(given_tokens: Sequence[str]) -> Survey:
    own = node_files.load()
    survey = replace(basics(), addresses=system.addresses(), installed=_installed())
    if own is None:
        survey = replace(
            survey, routes=system.routes(), listeners=system.listeners(needs.ports(roles.ALL)), rivals=system.rivals()
        )
        # Another run may have made it a node meanwhile, and what listens is then ours.
        own = node_files.load()
    if own is not None:
        survey = replace(survey, membership=_membership(own, given_tokens))
    newest, marker = snapshots.newest(), node_files.restore_marker()
    return replace(
        survey,
        time=int(time.time()),
        cgroup_v2=os.path.exists("/sys/fs/cgroup/cgroup.controllers"),
        newest_snapshot=int(newest.stat().st_mtime) if newest else 0,
        restore=marker.state if marker else "",
    )
