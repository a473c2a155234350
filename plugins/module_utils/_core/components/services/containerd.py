from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any

from ... import layout, toml, values
from ...layout import current
from ...model import roles
from ...model.stored_settings import NodeSettings, runtime_of
from .. import containerd_config, flags, registries, registry_logins
from ..component import HIDDEN, Component, HealthCheck, Stage, Unit
from ..containerd_config import CRI, RUNC_SHIM
from ..node_spec import NodeSpec
from ..proxy import Proxy

CONFIG_FILE = "containerd.toml"
# An older containerd reaches a token service only with the passwords in `registry.configs`, and so gets this file.
OLD_CONFIG_FILE = f"{registry_logins.FOLDER}/before-{registry_logins.SINCE}.toml"
# A package's containerd finds its shim and runc here, as they were at its start.
COPIES = f"{layout.PROGRAMS}/containerd/package"
# This file puts containerd's own programs first in its PATH.
PATH_FILE = "containerd.env"
_PROXY_FILE = "proxy.env"
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def _config_path(settings: NodeSettings) -> str:
    # Without registries, containerd's usual folder is left to operators and add-ons.
    has_registries = settings.registry_mirrors or settings.registry_cas
    ours = current(registries.FOLDER) if has_registries else "/etc/containerd/certs.d"
    return str(containerd_config.registry(settings.containerd_config).get("config_path", ours))


def _has_logins_folder(settings: NodeSettings) -> bool:
    """An operator who empties `config_path` has containerd read no folder at all."""
    return bool(settings.registry_auth and _config_path(settings))


def foreign_folders(settings: NodeSettings) -> list[str]:
    """Returns the operator's folders of registries that need the passwords added. An earlier one wins."""
    folders = _config_path(settings).split(":") if _has_logins_folder(settings) else []
    return [each for each in folders if each and each != current(registries.FOLDER)]


def _config(spec: NodeSpec, *, with_passwords: bool) -> str:
    settings = spec.config.settings
    logins = {registry: {"auth": login} for registry, login in settings.registry_auth.items() if with_passwords}
    cri = {
        "sandbox_image": settings.pause_image,
        "restrict_oom_score_adj": spec.facts.in_container,
        # Without a sync, a power cut after a pull leaves empty files in an image that containerd takes for whole.
        "image_pull_with_sync_fs": True,
        # In version 2 of the format, containerd 2.1 and later turn this into `bin_dirs` themselves.
        "cni": {"bin_dir": layout.CNI_PLUGINS},
        "registry": {"config_path": _config_path(settings), **({"configs": logins} if logins else {})},
        "containerd": {"runtimes": {"runc": {"runtime_type": RUNC_SHIM}}},
    }
    # containerd would otherwise only log that it has left out a plugin with a wrong setting.
    ours = {"version": 2, "required_plugins": [CRI], "plugins": {CRI: cri}}
    layers = [ours, settings.containerd_config]
    if _has_logins_folder(settings):
        layers.append({"plugins": {CRI: {"registry": {"config_path": current(registry_logins.FOLDER)}}}})
    return toml.dumps(containerd_config.combined(*layers))


def _may_be_old(settings: NodeSettings) -> bool:
    """A package's version is known only when containerd starts."""
    return _has_logins_folder(settings) and not registry_logins.suffice_for(settings.containerd_version)


def _logins(spec: NodeSpec) -> dict[str, str]:
    settings = spec.config.settings
    if not _has_logins_folder(settings):
        return {}
    is_read = current(registries.FOLDER) in _config_path(settings).split(":")
    ours = registries.hosts_files(settings.registry_mirrors, settings.registry_cas) if is_read else {}
    return {
        **registry_logins.files({**spec.facts.registries, **ours}, settings.registry_auth),
        **({OLD_CONFIG_FILE: _config(spec, with_passwords=True)} if _may_be_old(settings) else {}),
    }


def _folders(spec: NodeSpec) -> list[str]:
    """The first folder holds containerd itself."""
    upstream = [
        layout.program(name.removesuffix("_version"), version, "").rstrip("/")
        for name, version in spec.config.settings.runtime.items()
    ]
    return upstream or [spec.facts.containerd_folder]


def _proxy_environment(spec: NodeSpec) -> str:
    """Network plugins inherit this environment, and some of them call the API."""
    settings, shared = spec.config.settings, spec.record.settings
    inside = (*shared.pod_cidr, *shared.service_cidr, *spec.config.service_ranges, "svc", shared.cluster_domain)
    direct = (*inside, *spec.node.ips, shared.api_vip, values.host_of(shared.api_endpoint), *settings.no_proxy)
    return "".join(f"{name}='{value}'\n" for name, value in Proxy(settings.http_proxy, direct).environment().items())


def _files(spec: NodeSpec, _certificates: Mapping[str, str]) -> dict[str, str]:
    settings = spec.config.settings
    copies = [] if settings.runtime else [COPIES]
    return {
        CONFIG_FILE: _config(spec, with_passwords=not _has_logins_folder(settings)),
        PATH_FILE: f"PATH={':'.join([*copies, *_folders(spec), _PATH])}\n",
        **registries.files(settings.registry_mirrors, settings.registry_cas),
        **_logins(spec),
        **({_PROXY_FILE: _proxy_environment(spec)} if settings.http_proxy else {}),
    }


def _without_passwords(config: str) -> str:
    return re.sub(r"(?mi)^(  (?:password|auth|identitytoken|authorization) = ).*$", rf"\1{HIDDEN}", config)


def _unit(spec: NodeSpec) -> Unit:
    environments = (PATH_FILE, *((_PROXY_FILE,) if spec.config.settings.http_proxy else ()))
    return Unit(
        "containerd",
        (f"{_folders(spec)[0]}/containerd", f"--config={layout.CONTAINERD_CONFIG}"),
        reads=(OLD_CONFIG_FILE if _may_be_old(spec.config.settings) else CONFIG_FILE, *environments),
        restart_on=(spec.config.drop_ins,),
        # Containers outlive a restart of containerd.
        directives=("Type=notify", "Delegate=yes", "KillMode=process", "TasksMax=infinity", "OOMScoreAdjust=-999"),
        environment_files=tuple(map(current, environments)),
        check=flags.node_package(spec, "before-containerd"),
    )


def _is_packaged(_node_roles: Collection[str], variables: Mapping[str, Any]) -> bool:
    return not runtime_of(variables)


COMPONENT = Component(
    "containerd",
    runs_on=roles.runs_pods,
    stage=Stage.BEFORE_API,
    unit=_unit,
    health=HealthCheck(socket=layout.CONTAINERD_SOCKET),
    files=_files,
    secret_files=(_PROXY_FILE,),
    redactions={CONFIG_FILE: _without_passwords},
    # The plugin for host ports runs iptables.
    packages=("containernetworking-plugins", "iptables"),
    optional_packages=dict.fromkeys(("containerd", "runc"), _is_packaged),
    binaries={"containerd": ("containerd", "containerd-shim-runc-v2", "ctr"), "runc": ("runc",)},
)
