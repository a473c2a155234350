from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

from .. import formats
from ..model import state
from ..model.record import CLIENT, Record
from ..model.state import NodeConfig
from . import catalog, extra_files, templates, units
from .component import Unit
from .node_spec import NodeSpec

_SECRET_ENDINGS = (
    ".key",
    ".pem",
    state.SEALED_FILE,
    *(name for each in catalog.COMPONENTS for name in each.secret_files),
)
_DEFAULT_DIRECTIVES = ("Type=exec", "Restart=always", "RestartSec=2", "LimitNOFILE=1048576")

_UNIT = """\
[Unit]
Description={{ unit.description }}
Wants=network-online.target
After={{ (['network-online.target'] + after) | join(' ') }}
StartLimitIntervalSec=0

[Service]
ExecStart={{ command | join(' \\\\\\n  ') }}
{% for name, value in directives.items() %}
{{ name }}={{ value }}
{% endfor %}
{% for path in unit.environment_files %}
EnvironmentFile={{ path }}
{% endfor %}

[Install]
WantedBy=multi-user.target
"""


@dataclass(frozen=True)
class Revision:
    files: dict[str, str]

    @property
    def units(self) -> tuple[str, ...]:
        return tuple(name for name in units.EVERY if unit_file(name) in self.files)

    def fingerprint(self, name: str) -> str:
        return self.files[unit_file(name)].rpartition(f"{units.FINGERPRINT}=")[2].split()[0]


def unit_file(name: str) -> str:
    return f"units/{units.service(name)}"


def is_secret(name: str) -> bool:
    return name.endswith(_SECRET_ENDINGS) or name.startswith(f"{extra_files.FOLDER}/")


def _unit_text(name: str, unit: Unit, files: Mapping[str, str], config: NodeConfig) -> str:
    directives = dict(line.split("=", 1) for line in (*_DEFAULT_DIRECTIVES, *unit.directives))
    inputs = [*unit.command, *directives.items(), *unit.restart_on, *(files[path] for path in unit.reads)]
    extra = config.settings.extra_files
    inputs += [config.salt, *(extra.get(each, "") for each in extra_files.named_by(map(str, inputs), extra))]
    # The score is below the -997 of the best-protected pods. It restarts nothing, and holds from the next start.
    directives.setdefault("OOMScoreAdjust", "-998")
    if unit.stop_seconds:
        directives["TimeoutStopSec"] = str(unit.stop_seconds)
    if unit.check:
        directives["ExecStartPre"] = " ".join(map(units.quote, unit.check))
    if unit.before_stop:
        directives["ExecStop"] = " ".join(map(units.quote, unit.before_stop))
    directives["Environment"] = f"{units.FINGERPRINT}={hashlib.sha256(repr(inputs).encode()).hexdigest()[:32]}"
    return templates.render(
        _UNIT,
        unit=unit,
        after=[units.service(other) for other in (units.BOOT, *unit.after) if other != name],
        command=[units.quote(word) for word in (*unit.launcher, *unit.command)],
        directives=directives,
    )


def record_files(record: Record, sealed: str) -> dict[str, str]:
    """Every node caches the public record, and only a server has it sealed."""
    return {state.TRUST_FILE: formats.dumps(record.public()), **({state.SEALED_FILE: sealed} if sealed else {})}


def render(spec: NodeSpec, certificates: Mapping[str, str]) -> Revision:
    """`certificates` are the files of the node's leaves, with their keys."""
    record = spec.record
    files = {
        **certificates,
        **{f"{extra_files.FOLDER}/{name}": text for name, text in spec.config.settings.extra_files.items()},
        state.PEER_FILE: formats.dumps(spec.node),
        state.CONFIG_FILE: formats.dumps(spec.config),
        **record_files(record, spec.sealed if spec.node.is_server else ""),
        state.DIRECTORY_FILE: formats.dumps(spec.server_list),
        "pki/server-ca.crt": record.server_bundle(),
        "pki/client-ca.crt": record.client_bundle(CLIENT),
    }
    for component in catalog.for_roles(spec.node.roles):
        files.update(component.files(spec, certificates))
    for name, unit in units.of(spec).items():
        files[unit_file(name)] = _unit_text(name, unit, files, spec.config)
    return Revision(files)
