from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any

from ... import layout, toml, values
from ...layout import current
from ...model import roles
from .. import containerd_config, flags, registries
from ..component import HIDDEN, Component, HealthCheck, Stage, Unit
from ..containerd_config import CRI, RUNC_SHIM
from ..node_spec import NodeSpec
from ..proxy import Proxy

CONFIG_FILE = "containerd.toml"
# This file puts containerd's own programs first in its PATH.
PATH_FILE = "containerd.env"
_PROXY_FILE = "proxy.env"
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def _config(spec: NodeSpec) -> str:
    settings = spec.config.settings
    # Without registries, containerd's usual folder is left to operators and add-ons.
    has_registries = settings.registry_mirrors or settings.registry_cas
    logins = {registry: {"auth": login} for registry, login in settings.registry_auth.items()}
    cri = {
        "sandbox_image": settings.pause_image,
        "restrict_oom_score_adj": spec.facts.in_container,
        # Without a sync, a power cut after a pull leaves empty files in an image that containerd takes for whole.
        "image_pull_with_sync_fs": True,
        "cni": {"bin_dir": layout.CNI_PLUGINS},
        "registry": {
            "config_path": current(registries.FOLDER) if has_registries else "/etc/containerd/certs.d",
            **({"configs": logins} if logins else {}),
        },
        "containerd": {"runtimes": {"runc": {"runtime_type": RUNC_SHIM}}},
    }
    # containerd would otherwise only log that it has left out a plugin with a wrong setting.
    ours = {"version": 2, "required_plugins": [CRI], "plugins": {CRI: cri}}
    return toml.dumps(containerd_config.combined(ours, settings.containerd_config))


def _folders(spec: NodeSpec) -> list[str]:
    upstream = [
        layout.program(name.removesuffix("_version"), version, "").rstrip("/")
        for name, version in spec.config.settings.runtime.items()
    ]
    return upstream or [spec.facts.containerd_folder]


def _proxy_environment(spec: NodeSpec) -> str:
    """Network plugins inherit this environment, and some of them call the API."""
    settings, shared = spec.config.settings, spec.record.settings
    inside = (*shared.pod_cidr, *shared.service_cidr, "svc", shared.cluster_domain)
    direct = (*inside, *spec.node.ips, shared.api_vip, values.host_of(shared.api_endpoint), *settings.no_proxy)
    return "".join(f"{name}='{value}'\n" for name, value in Proxy(settings.http_proxy, direct).environment().items())


def _files(spec: NodeSpec, _certificates: Mapping[str, str]) -> dict[str, str]:
    settings = spec.config.settings
    return {
        CONFIG_FILE: _config(spec),
        PATH_FILE: f"PATH={':'.join([*_folders(spec), _PATH])}\n",
        **registries.files(settings.registry_mirrors, settings.registry_cas),
        **({_PROXY_FILE: _proxy_environment(spec)} if settings.http_proxy else {}),
    }


def _without_passwords(config: str) -> str:
    return re.sub(r"(?mi)^(  (?:password|auth|identitytoken|authorization) = ).*$", rf"\1{HIDDEN}", config)


def _unit(spec: NodeSpec) -> Unit:
    environments = (PATH_FILE, *((_PROXY_FILE,) if spec.config.settings.http_proxy else ()))
    return Unit(
        "containerd",
        (f"{_folders(spec)[0]}/containerd", f"--config={layout.CONTAINERD_CONFIG}"),
        reads=(CONFIG_FILE, *environments),
        restart_on=(spec.config.drop_ins,),
        # Containers outlive a restart of containerd.
        directives=("Type=notify", "Delegate=yes", "KillMode=process", "TasksMax=infinity", "OOMScoreAdjust=-999"),
        environment_files=tuple(map(current, environments)),
        check=flags.node_package(spec, "before-containerd"),
    )


def _is_packaged(_node_roles: Collection[str], variables: Mapping[str, Any]) -> bool:
    return not variables.get("containerd_version")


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
