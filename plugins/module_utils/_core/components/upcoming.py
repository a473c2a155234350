"""Check mode predicts what a node would write and restart for records that do not exist yet."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from ..model.record import Key, Record
from ..outcome import Change
from ..pki import leaves, node_certificates
from ..rules import rotation
from . import configs, delta, render
from .delta import Observed, Service
from .node_spec import NodeSpec
from .render import Revision


@dataclass(frozen=True)
class Upcoming:
    """With parts this is a rotation, and without them one new record that changes no key."""

    parts: tuple[str, ...] = ()
    until: str = ""
    rollback: bool = False


def records(record: Record, asked: Upcoming) -> Iterator[Record]:
    if not asked.parts:
        yield record.changed()
        return
    if not record.rotation.step:
        record = rotation.begin(record, "", {part: Key(f"new {part}", "new secret", "new") for part in asked.parts})
    elif asked.rollback:
        record = rotation.roll_back(record)
    yield record
    while record.rotation.step and not rotation.is_held(record, asked.until):
        record = rotation.advance(record)
        yield record


def _running(files: Revision) -> Observed:
    services = {name: Service(True, files.fingerprint(name), True) for name in files.units}
    return Observed(files.files, services, configs.haproxy_digest(files.files["haproxy.cfg"]))


def changes(spec: NodeSpec, certificates: Mapping[str, str], asked: Upcoming) -> list[Change]:
    """Each change is named once, with no content: the keys are not the real ones."""
    found, present = [], render.render(spec, certificates)
    node_leaves = leaves.of(spec.node, spec.record.settings)
    for record in records(spec.record, asked):
        due = [
            leaf for leaf in node_leaves if record.signer(leaf.authority).id != spec.record.signer(leaf.authority).id
        ]
        # An agent has all of its certificates signed at once.
        for leaf in node_leaves if due and not spec.node.is_server else due:
            names = (node_certificates.key_file(leaf), node_certificates.certificate_file(leaf))
            certificates = {**certificates, **dict.fromkeys(names, f"of generation {record.generation}")}
        spec = replace(spec, record=record, sealed=f"generation {record.generation}")
        target = render.render(spec, certificates)
        found += [Change(each.action, each.target) for each in delta.plan(_running(present), target).changes()]
        present = target
    return sorted(set(found), key=lambda change: (change.action != "write", change.target))
