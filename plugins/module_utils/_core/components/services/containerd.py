"""containerd, with its registries and its HTTP proxy."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ... import layout, values
from ...layout import current
from ...model import roles
from .. import registries, templates
from ..component import HIDDEN, Component, HealthCheck, Stage, Unit
from ..node_spec import NodeSpec
from ..proxy import Proxy

_CONFIG_FILE = "containerd.toml"
_PROXY_FILE = "proxy.env"

_CONFIG = """\
version = 2

[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{{ pause_image }}"
  restrict_oom_score_adj = {{ facts.in_container | lower }}

[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "{{ layout.CNI_PLUGINS }}"
  conf_dir = "/etc/cni/net.d"

[plugins."io.containerd.grpc.v1.cri".registry]
  config_path = "{{ registries }}"
{% for registry, login in logins | dictsort %}

[plugins."io.containerd.grpc.v1.cri".registry.configs.{{ quoted(registry) }}.auth]
  username = {{ quoted(login.username) }}
  password = {{ quoted(login.password) }}
{% endfor %}

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
  SystemdCgroup = true
"""


def _config(spec: NodeSpec) -> str:
    settings = spec.config.settings
    return templates.render(
        _CONFIG,
        layout=layout,
        facts=spec.facts,
        pause_image=settings.pause_image,
        # Otherwise containerd's usual place is left to operators and add-ons.
        registries=current(registries.FOLDER)
        if settings.registry_mirrors or settings.registry_cas
        else "/etc/containerd/certs.d",
        logins=settings.registry_auth,
        quoted=registries.quoted,
    )


def _proxy_environment(spec: NodeSpec) -> str:
    """Network plugins inherit it, and some of them call the API."""
    settings, shared = spec.config.settings, spec.record.settings
    inside = (*shared.pod_cidr, *shared.service_cidr, "svc", shared.cluster_domain)
    direct = (*inside, spec.node.ip, shared.api_vip, values.host_of(shared.api_endpoint), *settings.no_proxy)
    return "".join(f"{name}='{value}'\n" for name, value in Proxy(settings.http_proxy, direct).environment().items())


def _files(spec: NodeSpec, _certificates: Mapping[str, str]) -> dict[str, str]:
    settings = spec.config.settings
    return {
        _CONFIG_FILE: _config(spec),
        **registries.files(settings.registry_mirrors, settings.registry_cas),
        **({_PROXY_FILE: _proxy_environment(spec)} if settings.http_proxy else {}),
    }


def _without_passwords(config: str) -> str:
    return re.sub(r"(?m)^(  password = ).*$", rf"\1{HIDDEN}", config)


def _unit(spec: NodeSpec) -> Unit:
    proxied = (_PROXY_FILE,) if spec.config.settings.http_proxy else ()
    return Unit(
        "containerd",
        ("/usr/bin/containerd", f"--config={current(_CONFIG_FILE)}"),
        reads=(_CONFIG_FILE, *proxied),
        # Containers outlive a restart of containerd.
        directives=(
            "Type=notify",
            "Delegate=yes",
            "KillMode=process",
            "TasksMax=infinity",
            "OOMScoreAdjust=-999",
            *(f"EnvironmentFile={current(name)}" for name in proxied),
        ),
    )


COMPONENT = Component(
    "containerd",
    runs_on=roles.runs_pods,
    stage=Stage.BEFORE_API,
    unit=_unit,
    health=HealthCheck(socket=layout.CONTAINERD_SOCKET),
    files=_files,
    secret_files=(_PROXY_FILE,),
    redactions={_CONFIG_FILE: _without_passwords},
    packages=("containerd", "containernetworking-plugins", "runc"),
)
