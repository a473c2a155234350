"""For a dry run: what a node would write and restart on its way through records that do not exist yet."""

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
    """A rotation or, without parts, one new record that changes no key."""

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


def changes(plan: NodeSpec, held: Mapping[str, str], asked: Upcoming) -> list[Change]:
    """`held` are the node's leaves. Each change is named once, with no content: the keys are not the real ones."""
    found, present = [], render.render(plan, held)
    own = leaves.of(plan.node, plan.record.settings)
    for record in records(plan.record, asked):
        due = [leaf for leaf in own if record.signer(leaf.authority).id != plan.record.signer(leaf.authority).id]
        # An agent has all of its certificates signed at once.
        for leaf in own if due and not plan.node.is_server else due:
            names = (node_certificates.key_file(leaf), node_certificates.certificate_file(leaf))
            held = {**held, **dict.fromkeys(names, f"of generation {record.generation}")}
        plan = replace(plan, record=record, sealed=f"generation {record.generation}")
        target = render.render(plan, held)
        found += [Change(each.action, each.target) for each in delta.plan(_running(present), target).changes()]
        present = target
    return sorted(set(found), key=lambda change: (change.action != "write", change.target))
