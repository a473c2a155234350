"""A probe starts a component's binary with a node's own command line and files, to learn whether it takes them."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from .. import layout
from ..model.stored_settings import NodeSettings
from . import catalog, render, units
from .node_spec import NodeSpec

EMULATING = (units.APISERVER, units.CONTROLLER_MANAGER, units.SCHEDULER)
KUBELET_CONFIG = "kubelet_config"
# Each component reads these variables.
VARIABLES = {
    units.DATASTORE: ("etcd_args",),
    units.APISERVER: ("apiserver_args",),
    units.CONTROLLER_MANAGER: ("controller_manager_args",),
    units.SCHEDULER: ("scheduler_args",),
    units.KUBELET: ("kubelet_args", KUBELET_CONFIG),
    units.PROXY: ("kube_proxy_args",),
}
# Each entry of these flags stands alone, so a finding names the entry.
_LISTS = ("feature-gates", "runtime-config", "enable-admission-plugins", "disable-admission-plugins", "controllers")


@dataclass(frozen=True)
class Setting:
    """This is a flag, one entry of a flag's list, or a field of kubelet's configuration."""

    variable: str
    path: tuple[str, ...]
    value: str
    is_entry: bool = False

    @property
    def name(self) -> str:
        """A binary's complaint is likely to hold this word."""
        return self.value.partition("=")[0].rpartition(":")[2].lstrip("-") if self.is_entry else self.path[-1]

    @property
    def label(self) -> str:
        """A flag's value is left out, since it may be a secret."""
        if self.variable == KUBELET_CONFIG:
            return ".".join(self.path)
        return f"--{self.path[0]}={self.value}" if self.is_entry else f"--{self.path[0]}"


@dataclass(frozen=True)
class Sample:
    """This object stands for all of its kind that etcd holds in its version."""

    api_version: str
    kind: str
    key: str
    count: int
    value: bytes = field(default=b"", repr=False)


@dataclass(frozen=True)
class Probe:
    component: str
    command: tuple[str, ...]
    # The keys are absolute paths.
    files: dict[str, str] = field(repr=False)
    addresses: tuple[str, ...]
    # An API server gets an empty datastore from this etcd binary.
    etcd: str = ""


def _entries(words: Collection[str]) -> list[str]:
    return [entry.strip() for word in words for entry in word.split(",") if entry.strip()]


def _fields(config: Mapping[str, Any], above: tuple[str, ...] = ()) -> Iterator[Setting]:
    for name, value in config.items():
        if isinstance(value, dict) and value:
            yield from _fields(value, (*above, name))
        else:
            yield Setting(KUBELET_CONFIG, (*above, name), json.dumps(value))


def _flags(variable: str, flags: Mapping[str, Collection[str]]) -> Iterator[Setting]:
    for name, words in flags.items():
        if name.replace("_", "-") in _LISTS:
            yield from (Setting(variable, (name,), entry, is_entry=True) for entry in _entries(words))
        else:
            yield Setting(variable, (name,), json.dumps(list(words)))


def settings_of(component: str, settings: NodeSettings) -> list[Setting]:
    found: list[Setting] = []
    for variable in VARIABLES[component]:
        given = getattr(settings, variable)
        found += _fields(given) if variable == KUBELET_CONFIG else _flags(variable, given)
    return list(dict.fromkeys(found))


def _less(config: Mapping[str, Any], path: tuple[str, ...]) -> dict[str, Any]:
    rest = _less(config[path[0]], path[1:]) if path[1:] else {}
    return {name: rest if name == path[0] else value for name, value in config.items() if rest or name != path[0]}


def without(settings: NodeSettings, dropped: Collection[Setting]) -> NodeSettings:
    for each in dropped:
        given, name = getattr(settings, each.variable), each.path[0]
        kept = [entry for entry in _entries(given[name]) if entry != each.value] if each.is_entry else []
        changed: Any = {**given, name: (",".join(kept),)} if kept else _less(given, each.path)
        settings = replace(settings, **{each.variable: changed})
    return settings


def command(component: str, spec: NodeSpec) -> tuple[str, ...]:
    return catalog.BY_NAME[component].unit(spec).command


def of(component: str, spec: NodeSpec, present: Mapping[str, str]) -> Probe:
    """`present` are the files of the node's config revision."""
    files = {layout.current(name): text for name, text in render.render(spec, present).files.items()}
    return Probe(component, command(component, spec), files, spec.node.ips)
