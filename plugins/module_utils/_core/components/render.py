"""The one renderer: a blueprint and the node's leaves become its whole set of files."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass

from .. import formats
from ..model import state
from ..model.record import CLIENT, ETCD, FRONT_PROXY, SERVER, SERVICE_ACCOUNT, TOKEN, Record
from ..model.state import NodeConfig
from . import audit, configs, extra_files, registries, templates, units
from .node_spec import NodeSpec
from .units import Unit

_SECRET_ENDINGS = (".key", ".pem", "encryption.json", state.SEALED_FILE, state.TOKEN_FILE, units.PROXY_FILE)
_DEFAULT_DIRECTIVES = ("Type=exec", "Restart=always", "RestartSec=2", "LimitNOFILE=1048576")


@dataclass(frozen=True)
class Revision:
    """Contents by path within the set."""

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


def unit_text(unit: Unit, files: Mapping[str, str], config: NodeConfig) -> str:
    directives = dict(line.split("=", 1) for line in (*_DEFAULT_DIRECTIVES, *unit.directives))
    inputs = [*unit.command, *directives.items(), *unit.marks, *(files[name] for name in unit.reads)]
    extra = config.settings.extra_files
    inputs += [config.salt, *(extra.get(name, "") for name in extra_files.named_by(map(str, inputs), extra))]
    if unit.check:
        directives["ExecStartPre"] = " ".join(map(units.quote, unit.check))
    directives["Environment"] = f"{units.FINGERPRINT}={hashlib.sha256(repr(inputs).encode()).hexdigest()[:32]}"
    return templates.render(
        templates.UNIT,
        unit=unit,
        after=[units.service(name) for name in (units.BOOT, *unit.after) if name != unit.name],
        command=[units.quote(word) for word in unit.command],
        directives=directives,
    )


def _control_plane_files(record: Record) -> dict[str, str]:
    files = {
        "pki/front-proxy-ca.crt": record.client_bundle(FRONT_PROXY),
        "pki/service-account.pub": record.client_bundle(SERVICE_ACCOUNT),
        "pki/service-account.key": record.signer(SERVICE_ACCOUNT).secret,
        "encryption.json": configs.encryption(record),
        "controller-manager.kubeconfig": configs.kubeconfig("controller-manager"),
        "scheduler.kubeconfig": configs.kubeconfig("scheduler"),
    }
    for part in (CLIENT, SERVER):
        # The controller manager signs only from a file with exactly one certificate.
        files[f"pki/{part}-signer.crt"] = record.signer(part).public
        files[f"pki/{part}-signer.key"] = record.signer(part).secret
    return files


def record_files(record: Record, sealed: str) -> dict[str, str]:
    """A node's cache of the record. Only a server has it sealed."""
    return {state.TRUST_FILE: formats.dumps(record.public()), **({state.SEALED_FILE: sealed} if sealed else {})}


def render(plan: NodeSpec, leaves: Mapping[str, str]) -> Revision:
    node, record, settings = plan.node, plan.record, plan.config.settings
    files = {
        **leaves,
        **{f"{extra_files.FOLDER}/{name}": text for name, text in settings.extra_files.items()},
        state.CONFIG_FILE: formats.dumps(plan.config),
        **record_files(record, plan.sealed if node.is_server else ""),
        state.DIRECTORY_FILE: formats.dumps(plan.directory),
        "pki/server-ca.crt": record.server_bundle(),
        "pki/client-ca.crt": record.client_bundle(CLIENT),
    }
    if node.is_server:
        files[state.TOKEN_FILE] = "".join(f"{key.secret}\n" for key in record.keys[TOKEN])
        files["pki/etcd-ca.crt"] = record.client_bundle(ETCD)
        files["pki/etcd-server-ca.crt"] = record.server_bundle(ETCD)
        files["pki/etcd-client.pem"] = leaves["pki/etcd-client.crt"] + leaves["pki/etcd-client.key"]
        files["admin.kubeconfig"] = configs.kubeconfig("admin")
    if node.has_control_plane:
        files.update(_control_plane_files(record))
        if settings.audit_log:
            files[audit.POLICY_FILE] = settings.audit_policy or audit.DEFAULT_POLICY
        if record.settings.api_vip:
            files.update(configs.keepalived(plan))
    if node.runs_pods:
        files["containerd.toml"] = configs.containerd(plan)
        files.update(registries.files(settings.registry_mirrors, settings.registry_cas))
        if settings.http_proxy:
            files[units.PROXY_FILE] = configs.proxy_environment(plan)
        files["kubelet.json"] = configs.kubelet(plan)
        files["kubelet.kubeconfig"] = configs.kubeconfig("kubelet")
        files["kube-proxy.kubeconfig"] = configs.kubeconfig("kube-proxy")
    files["haproxy.cfg"] = configs.haproxy(plan, leaves.get("pki/etcd-client.crt", ""))
    for unit in units.of(plan):
        files[unit_file(unit.name)] = unit_text(unit, files, plan.config)
    return Revision(files)
