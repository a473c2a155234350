"""Real runs and check mode share this plan, which takes a node to its config revision."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from .. import formats, layout
from ..errors import KeelError
from ..model import settings, state
from ..model.record import Record
from ..model.state import ServerList
from ..outcome import Change
from ..pki import pki
from . import catalog, configs, diffs, render, units
from .component import HIDDEN
from .render import Revision
from .services import load_balancer

_REDACTIONS = {name: redact for each in catalog.COMPONENTS for name, redact in each.redactions.items()}


@dataclass(frozen=True)
class Service:
    running: bool = False
    fingerprint: str = ""
    enabled: bool = False


@dataclass(frozen=True)
class Observed:
    files: Mapping[str, str]
    services: Mapping[str, Service]
    balancer_digest: str = ""
    # containerd has not imported these archives yet.
    new_images: tuple[str, ...] = ()


@dataclass(frozen=True)
class Delta:
    before: Mapping[str, str]
    target: Revision
    start: tuple[str, ...] = ()
    restart: tuple[str, ...] = ()
    stop: tuple[str, ...] = ()
    enable: tuple[str, ...] = ()
    reload_balancer: bool = False
    images: tuple[str, ...] = ()

    @property
    def files(self) -> list[str]:
        after = self.target.files
        return sorted(name for name in {*self.before, *after} if self.before.get(name) != after.get(name))

    @property
    def beside_api_stop(self) -> tuple[str, ...]:
        """These clients of the API may restart while this host's API server takes its seconds to stop.

        They reach the others through the load balancer. Only a rotation's keys may be new: a new setting or version
        must pass the API server's gate before it touches them.
        """
        clients, after = tuple(name for name in self.restart if name in units.STAGES[-1]), self.target.files
        rest = {*self.restart} - {*clients, units.DATASTORE}
        if rest != {units.APISERVER} or self.start or self.images or state.CONFIG_FILE in self.files:
            return ()
        try:
            old, new = (formats.loads(Record, each.get(state.TRUST_FILE, ""), "It") for each in (self.before, after))
            servers = formats.loads(ServerList, after[state.DIRECTORY_FILE], "It").control_plane
        except KeelError:
            # The earlier files were damaged.
            return ()
        return clients if old.rotation != new.rotation and old.settings == new.settings and len(servers) > 1 else ()

    def in_background(self, *, server: bool, enabled: Collection[str]) -> Delta:
        """Returns the part that the sync service may do: it starts nothing that an operator has stopped."""
        barred = {units.SYNC, *(units.DISRUPTIVE if server else ())}
        start = tuple(name for name in self.start if name not in enabled and name not in barred)
        return replace(
            self,
            start=start,
            restart=tuple(name for name in self.restart if name not in barred),
            enable=(),
            images=(),
        )

    def changes(self) -> tuple[Change, ...]:
        acts = {"stop": self.stop, "restart": self.restart, "start": self.start, "enable": self.enable}
        return (
            *(self._file_change(name) for name in self.files),
            *(Change(action, units.service(name)) for action, names in acts.items() for name in names),
            *((Change("reload", units.service(units.BALANCER)),) if self.reload_balancer else ()),
            *(Change("import", name) for name in self.images),
        )

    def _file_change(self, name: str) -> Change:
        before, after = self.before.get(name), self.target.files.get(name)
        action = "delete" if after is None else "write"
        if render.is_secret(name):
            return Change(action, layout.current(name))
        texts = (_REDACTIONS.get(name, str)(each or "") for each in (before, after))
        return Change(action, layout.current(name), *diffs.of(name, *texts))


def _without_secrets(node_config: str) -> str:
    document = json.loads(node_config)
    for name in ("salt", "adopted"):
        document.pop(name, None)
    for name in settings.PRIVATE:
        if document["settings"].get(name):
            document["settings"][name] = HIDDEN
    return json.dumps(document, indent=1, sort_keys=True) + "\n"


def shown(name: str, text: str) -> str:
    """Returns a file for the archive of `diagnose`, where digests tell whether two nodes have the same."""
    if name == state.CONFIG_FILE and text:
        return _without_secrets(text)
    if name in _REDACTIONS:
        return _REDACTIONS[name](text)
    if name.endswith(".crt"):
        try:
            return pki.describe(text)
        except ValueError:
            return "damaged\n"
    if name == state.TRUST_FILE or name.endswith(".pub"):
        return f"SHA-256 {hashlib.sha256(text.encode()).hexdigest()[:16]}\n" if text else ""
    return text


def plan(observed: Observed, target: Revision) -> Delta:
    wanted = target.units
    now = {name: observed.services.get(name, Service()) for name in units.EVERY}
    start = tuple(name for name in wanted if not now[name].running)
    restart = tuple(
        name
        for name in wanted
        if now[name].running and name != units.BOOT and now[name].fingerprint != target.fingerprint(name)
    )
    if units.DATASTORE in restart and now[units.APISERVER].running:
        # An API server whose etcd goes away fails requests; one that is stopped first hands them over.
        restart = tuple(name for name in wanted if name in restart or name == units.APISERVER)
    balancer_stale = observed.balancer_digest != configs.haproxy_digest(target.files[load_balancer.CONFIG_FILE])
    return Delta(
        before=observed.files,
        target=target,
        start=start,
        restart=restart,
        stop=tuple(name for name in units.EVERY if name not in wanted and (now[name].running or now[name].enabled)),
        enable=tuple(name for name in wanted if not now[name].enabled and name not in start),
        reload_balancer=balancer_stale and units.BALANCER not in start + restart,
        images=observed.new_images if units.CONTAINERD in wanted else (),
    )
