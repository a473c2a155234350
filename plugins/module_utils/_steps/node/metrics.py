from __future__ import annotations

from collections.abc import Iterator, Mapping

from ..._core import layout
from ..._core.model.record import AUTHORITIES
from ..._core.network.addresses import TRIAL
from ..._core.pki import leaves, node_certificates, pki
from ..._host.host import Host
from ..._host.store.node_files import NodeState
from ..backups import ledger
from ..network import checks as network_checks
from . import checks


def _family(name: str, meaning: str, samples: Mapping[str, float]) -> Iterator[str]:
    yield f"# HELP kubekeel_{name} {meaning}\n"
    yield f"# TYPE kubekeel_{name} {'counter' if name.endswith('_total') else 'gauge'}\n"
    for labels, value in samples.items():
        braced = f"{{{labels}}}" if labels else ""
        yield f"kubekeel_{name}{braced} {int(value)}\n"


def _snapshots(host: Host, node_state: NodeState) -> Iterator[str]:
    settings, proof = node_state.config.settings, ledger.proof(host)
    copied = {"": ledger.copies(host, node_state).newest} if settings.s3_url else {}
    taken = {"": ledger.newest_taken(host, node_state)}
    yield from _family("snapshot_timestamp_seconds", "When this host's newest snapshot was taken, or 0.", taken)
    yield from _family("snapshot_copy_timestamp_seconds", "When its newest one in S3 was taken, or 0.", copied)
    yield from _family("snapshot_proof_timestamp_seconds", "When it last proved a backup, or 0.", {"": proof.proved})
    interval = {"": settings.snapshot_interval}
    yield from _family("snapshot_interval_seconds", "The time between scheduled snapshots, or 0.", interval)


def text(host: Host, node_state: NodeState, repairs: Mapping[str, int]) -> str:
    trust, found = node_state.trust, checks.results(host, node_state)
    failing = {
        f'check="{each.name}",severity="{"warning" if each.is_warning else "critical"}"': bool(found[each.name])
        for each in checks.CHECKS
    }
    certificates = {
        f'certificate="{leaf.name}"': pki.expiry(pem)
        for leaf in leaves.of(node_state.node, trust.settings)
        if (pem := node_state.files.get(node_certificates.certificate_file(leaf)))
    }
    authorities = {f'ca="{part}"': pki.expiry(trust.signer(part).public) for part in AUTHORITIES}
    families: dict[str, tuple[str, Mapping[str, float]]] = {
        "check_failing": ("Whether the check fails on this node.", failing),
        "checked_timestamp_seconds": ("When the checks last ran.", {"": host.clock.now()}),
        "joined_timestamp_seconds": ("When this node joined.", {"": host.disk.info(layout.IDENTITY).modified}),
        "certificate_expiry_timestamp_seconds": ("When this node's certificate expires.", certificates),
        "certificate_lifetime_seconds": ("The lifetime of a new certificate.", {"": trust.settings.cert_lifetime}),
        "ca_expiry_timestamp_seconds": ("When the CA that signs expires.", authorities),
        "record_epoch": ("The epoch of this node's bootstrap record.", {"": trust.epoch}),
        "record_generation": ("The generation of this node's bootstrap record.", {"": trust.generation}),
        "rotation_unfinished": ("Whether a rotation has begun and not ended.", {"": bool(trust.rotation.step)}),
        "repairs_total": ("What the sync service has repaired.", {f'kind="{kind}"': n for kind, n in repairs.items()}),
    }
    if network_checks.is_builtin(node_state):
        dropped = {f'reason="{reason}"': count for reason, count in host.pod_guard.dropped().items() if reason != TRIAL}
        families["dropped_packets_total"] = ("The packets that the pod network's rules have dropped.", dropped)
        encrypted = {"": network_checks.is_encrypted(host)}
        families["pod_traffic_encrypted"] = ("Whether this node sends its pods' traffic over WireGuard.", encrypted)
    lines = [line for name, (meaning, samples) in families.items() for line in _family(name, meaning, samples)]
    return "".join([*lines, *(_snapshots(host, node_state) if node_state.node.has_etcd else ())])
