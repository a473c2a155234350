"""Asks the new binaries, before an upgrade, what they reject of a node's settings and what they still serve.

Nothing here changes the host or the cluster, so a dry run does all of it too.
"""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..._core import formats, layout
from ..._core.components import extra_files, needs, probes, units
from ..._core.components.needs import Binary, Upload
from ..._core.components.node_spec import NodeSpec
from ..._core.components.probes import Probe, Sample, Setting
from ..._core.components.proxy import Proxy
from ..._core.errors import KeelError, UnreachableError
from ..._core.model import settings
from ..._core.model.stored_settings import NodeSettings, Versions
from ..._core.model.upgrade_state import minor
from ..._core.rules import rejections
from ..._core.rules.rejections import Rejection
from ..._core.rules.removed_apis import Requested, Usage
from ..._host.host import Host
from ..._host.linux import files
from ..._host.remote import kube_kinds
from ..._host.remote.probes import Attempt
from ..._host.store import node_files, programs
from .. import fetching
from ..cluster import api_usage
from ..executor import Report, Step
from . import target
from .wanted import Upgrade, Wanted


@dataclass(frozen=True)
class Loan:
    """The binaries that the node lacks are put in a folder that the controller removes after the task."""

    folder: str
    uploads: Mapping[str, Upload]


@dataclass(frozen=True)
class _Borrowed(Binary):
    """This binary is downloaded to a folder that ends with the task."""

    folder: str

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.name}"


def _with(spec: NodeSpec, **changes: Any) -> NodeSpec:
    return replace(spec, config=replace(spec.config, **changes))


class _Node:
    def __init__(self, host: Host, wanted: Wanted) -> None:
        self.host, self.state, self.versions = host, node_files.require(host), Versions.chosen(wanted.stated)
        node, config = self.state.node, self.state.config
        self.running = target.node_spec(host, node, config, fetching.cached(self.state))
        # The upgrade of etcd renames some flags that were adopted.
        config = target.node_config(host, Wanted(upgrade=Upgrade("etcd", self.versions.etcd)), node, config)
        config = replace(config, versions=self.versions, held_kubelet="", emulated="")
        self.new, self.stated = (
            replace(self.running, config=config),
            target.node_config(host, wanted, node, config).settings,
        )
        old = minor(self.running.record.versions.kubernetes)
        self.emulated = old if old != minor(self.versions.kubernetes) else ""

    def due(self) -> list[str]:
        present = units.names(self.state.node, self.running.record.settings)
        return [
            name
            for name in probes.VARIABLES
            if name in present and probes.command(name, self.running) != probes.command(name, self.new)
        ]

    def binaries(self, component: str) -> list[Binary]:
        """The first is the component's own. An API server needs an etcd too."""
        etcd = Binary("etcd", self.versions.etcd, "etcd")
        own = Binary("kubernetes", self.versions.kubernetes, Path(probes.command(component, self.new)[0]).name)
        return {units.DATASTORE: [etcd], units.APISERVER: [own, etcd]}.get(component, [own])

    def variant(self, component: str, node_settings: NodeSettings) -> tuple[list[Setting], dict[str, str]]:
        found, texts = probes.settings_of(component, node_settings), node_settings.extra_files
        named = {name: texts.get(name, "") for name in extra_files.named_by([each.value for each in found], texts)}
        return found, {**named, "": node_settings.audit_policy if component == units.APISERVER else ""}

    def digest(self, component: str) -> str:
        """Nodes with the same digest would get the same answers."""
        config = self.state.config
        alike = [self.variant(component, each) for each in (config.settings, self.stated)]
        told = (alike, bool(config.adopted), self.host.system.architecture())
        return hashlib.sha256(repr(told).encode()).hexdigest()[:16]


def _requests(node: _Node, listed: Collection[str] | None) -> tuple[list[Requested], list[str]]:
    found, warnings = [], []
    for server in node.state.server_list.control_plane:
        is_here = server.name == node.state.node.name
        if is_here or (listed is not None and server.name not in listed):
            try:
                found += api_usage.requests(node.host, server, node.state.config.settings if is_here else None)
            except UnreachableError as error:
                warnings.append(f"The API server of {server.name} does not tell what it was asked for: {error}.")
    return found, warnings


def look(host: Host, wanted: Wanted, listed: Collection[str] | None) -> Step:
    """With `listed`, the run's nodes, it also asks the API servers that are not among those."""
    node = _Node(host, wanted)
    whole, due, servers = programs.whole(host.disk), node.due(), node.state.server_list.control_plane
    # Once one API server runs as the new version, a refusal would only keep the cluster halfway.
    loses_apis = bool(node.emulated and units.APISERVER in due) and minor(node.versions.kubernetes) not in [
        api_usage.minor_served(host, each) for each in servers
    ]
    requests, warnings = _requests(node, listed) if loses_apis else ([], [])
    told = {
        "digests": {name: node.digest(name) for name in due},
        "lacking": {name: [each for each in node.binaries(name) if each.path not in whole] for name in due},
        "loses_apis": loses_apis,
        "requests": requests,
    }
    yield Report(formats.plain(told), warnings)


def _programs(node: _Node, wanted: Wanted, needed: Collection[Binary], loan: Loan) -> dict[str, str]:
    """Maps each binary's final path to where it is now."""
    disk, whole = node.host.disk, programs.whole(node.host.disk)
    for path, upload in loan.uploads.items():
        if files.sha256(disk, upload.source) != upload.sha256:
            raise KeelError(
                f"The copy of {Path(path).name} arrived cut short. Check the free disk space, and run again."
            )
        disk.set_mode(upload.source, 0o755)
    lacking = [each for each in needed if each.path not in whole and each.path not in loan.uploads]
    borrowed = {each.path: _Borrowed(each.product, each.version, each.name, loan.folder) for each in lacking}
    if borrowed:
        architecture, given = needs.ARCHITECTURES[node.host.system.architecture()], wanted.stated
        node.host.downloads.install(list(borrowed.values()), architecture, given.get("mirror", ""), Proxy.of(given))
    return {
        **{path: each.source for path, each in loan.uploads.items()},
        **{path: each.path for path, each in borrowed.items()},
    }


class _Examination:
    def __init__(self, node: _Node, component: str, places: Mapping[str, str]) -> None:
        self._node, self._component, self._places = node, component, places
        own = node.binaries(component)[0]
        self._program = f"{own.name} {own.version}"
        self.answer, self.warnings = Attempt(), list[str]()

    def _probe(self, spec: NodeSpec) -> Probe:
        probe = probes.of(self._component, spec, self._node.state.files)
        paths = (probe.command[0], layout.program("etcd", self._node.versions.etcd, "etcd"))
        program, etcd = (self._places.get(path, path) for path in paths)
        return replace(probe, command=(program, *probe.command[1:]), etcd=etcd)

    def _culprits(self, spec: NodeSpec, samples: Sequence[Sample] | None = None) -> dict[Setting | None, str]:
        given = spec.config.settings

        def attempt(dropped: Sequence[Setting]) -> str:
            probe = self._probe(_with(spec, settings=probes.without(given, dropped)))
            done = self._node.host.probes.attempt(probe, samples)
            self.answer = done if done.served else self.answer
            return done.complaint

        return rejections.culprits(probes.settings_of(self._component, given), attempt)

    def _found(self, samples: Sequence[Sample] | None) -> dict[Setting | None, tuple[str, str]]:
        """An upgrade keeps the settings that the node runs with, and the next `site` brings the inventory's."""
        node, component = self._node, self._component
        kept = node.new.config.settings
        (running, files_now), (stated, files_then) = node.variant(component, kept), node.variant(component, node.stated)
        adds_nothing = set(stated) <= set(running) and files_then.items() <= files_now.items()
        found: dict[Setting | None, tuple[str, str]] = {}
        for given in [kept] if adds_nothing else [kept, node.stated]:
            for emulated in dict.fromkeys(("", node.emulated if component in probes.EMULATING else "")):
                asked = samples if given is kept and not emulated else None
                for setting, said in self._culprits(_with(node.new, settings=given, emulated=emulated), asked).items():
                    found.setdefault(setting, (said, emulated))
        return found

    def rejections(self, samples: Sequence[Sample] | None) -> Iterator[Rejection]:
        node, component = self._node, self._component
        config = node.new.config
        running, stated = (probes.settings_of(component, each) for each in (config.settings, node.stated))
        adopted = probes.settings_of(component, settings.overlay(NodeSettings(), config.adopted))
        found = self._found(samples)
        # The node's present binary works. What that rejects in a probe needs something that a probe does not have.
        excused = self._culprits(node.running) if any(each is None or each in running for each in found) else {}
        for setting, (said, emulated) in found.items():
            # The operator could mend nothing if the probe itself were the cause. The health gates remain.
            is_unexplained = setting is None and not rejections.names_flag(said, probes.command(component, node.new))
            if setting in excused or is_unexplained:
                what = f"with {setting.label}" if setting else "at all"
                self.warnings.append(f"{self._program} cannot be tried {what} apart from the host ({said[:400]}).")
            elif setting is None:
                yield Rejection(component, self._program, said, only_as=emulated)
            else:
                origin = (setting in running, setting in stated, setting in adopted and setting in stated)
                yield Rejection(component, self._program, said, setting.variable, setting.label, emulated, *origin)


def _usage(node: _Node) -> tuple[Usage, list[Sample], list[str]]:
    served, others = kube_kinds.built_in(node.host.kube)
    releases, warnings = api_usage.releases(node.host)
    with fetching.connected(node.host, node.state) as store:
        samples = api_usage.samples(store.etcd, others)
    return Usage(served, releases=tuple(releases), other_groups=others), samples, warnings


def run(host: Host, wanted: Wanted, components: Sequence[str], loan: Loan, *, with_usage: bool) -> Step:
    node = _Node(host, wanted)
    places = _programs(node, wanted, {each for name in components for each in node.binaries(name)}, loan)
    usage, samples, warnings = (
        host.clock.retry(lambda: _usage(node), UnreachableError, 30) if with_usage else (Usage(), None, [])
    )
    found: list[Rejection] = []
    for component in components:
        examination = _Examination(node, component, places)
        try:
            found += examination.rejections(samples if component == units.APISERVER else None)
        except (KeelError, OSError) as error:
            warnings.append(f"The new {node.binaries(component)[0].name} cannot be tried on this host: {error}.")
        warnings += examination.warnings
        if examination.answer.served:
            usage = replace(usage, served_then=examination.answer.served, stored=examination.answer.stored)
    if with_usage and not usage.served_then:
        warnings.append("The new API server did not tell what it serves, so only the requests were checked.")
    yield Report(formats.plain({"rejections": found, "usage": usage}), warnings)
