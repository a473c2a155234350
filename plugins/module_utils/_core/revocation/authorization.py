"""Write an API server's authorisers: ours for revoked certificates, and then the operator's.

Ours are webhooks whose condition holds only for a revoked certificate, and whose failure denies. So no other request
reaches the webhook, and a webhook that is down lets nobody in.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .. import layout
from . import marks
from .section import ID, NODE, SERIAL, TICKETS, UNMARKED, USER, Revocation

Document = dict[str, Any]
Flags = Mapping[str, Sequence[str]]

CONFIG_FLAG = "authorization-config"
_WEBHOOK = "authorization-webhook-"
# The API server refuses these flags beside a configuration file, so that file stands for them.
REPLACED_FLAGS = (
    *(CONFIG_FLAG, "authorization-mode"),
    *(_WEBHOOK + name for name in ("config-file", "version", "cache-authorized-ttl", "cache-unauthorized-ttl")),
)
KUBECONFIG_FILE = "revoked.kubeconfig"
CREDENTIAL_ID = "authentication.kubernetes.io/credential-id"
_NAME = "kubekeel-revoked-"
# An expression may have 100,000 characters.
_MOST_CHARACTERS = 90_000
_MOST_TICKETS = 4000
_BY_CERTIFICATE = (
    f"has(request.extra) && '{CREDENTIAL_ID}' in request.extra"
    f" && request.extra['{CREDENTIAL_ID}'].exists(id, id.startsWith('X509SHA256='))"
)


def replaced(flags: Flags) -> dict[str, Sequence[str]]:
    """Kubernetes reads an underscore in a flag's name as a hyphen."""
    return {spelt: words for name, words in flags.items() if (spelt := name.replace("_", "-")) in REPLACED_FLAGS}


def _webhook_of(flags: Flags) -> Document:
    def given(name: str, default: str) -> str:
        return flags.get(_WEBHOOK + name, (default,))[-1]

    def lifetime(name: str, default: str) -> str:
        # Zero turns the cache off as a flag, and stands for the default in the file.
        return given(name, default) if any(digit in "123456789" for digit in given(name, default)) else "1ns"

    return {
        "timeout": "30s",
        "failurePolicy": "NoOpinion",
        "subjectAccessReviewVersion": given("version", "v1beta1"),
        "authorizedTTL": lifetime("cache-authorized-ttl", "5m"),
        "unauthorizedTTL": lifetime("cache-unauthorized-ttl", "30s"),
        "connectionInfo": {"type": "KubeConfigFile", "kubeConfigFile": given("config-file", "")},
    }


def of_flags(flags: Flags) -> Document:
    """Returns the configuration that the API server would make of the `replaced` flags."""
    modes = [mode.strip() for word in flags.get("authorization-mode", ("Node,RBAC",)) for mode in word.split(",")]
    listed = [
        {"type": mode, "name": "default", "webhook": _webhook_of(flags)}
        if mode == "Webhook"
        else {"type": mode, "name": mode.lower()}
        for mode in modes
    ]
    return {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AuthorizationConfiguration", "authorizers": listed}


def _literal(revocations: Sequence[Revocation]) -> str:
    """Returns one CEL string with a line for each name. A list or a map would cost each request time for each entry."""
    lines = (f"\n{each.name}\t{'' if each.kind == ID else marks.after(each.at)}" for each in revocations)
    return json.dumps("".join(lines), ensure_ascii=False)


def _among(revocations: Sequence[Revocation], word: str) -> str:
    return f"{_literal(revocations)}.contains('\\n' + {word} + '\\t')"


def _issued_before(revocations: Sequence[Revocation], word: str) -> str:
    lowest = f"parts[1].substring(0, {len(marks.after(0))})"
    is_later = f"request.groups.exists(mark, mark.startsWith('{marks.AFTER}') && mark >= {lowest})"
    return f"[{_literal(revocations)}.split('\\n' + {word} + '\\t', 2)].exists(parts, size(parts) > 1 && !{is_later})"


def _clauses(revocations: Sequence[Revocation]) -> Iterator[str]:
    ids, users, nodes, unmarked = (
        [each for each in revocations if each.kind == kind] for kind in (ID, USER, NODE, UNMARKED)
    )
    if ids:
        is_revoked = _among(ids, f"group.substring({len(marks.ID)})")
        yield f"request.groups.exists(group, group.startsWith('{marks.ID}') && {is_revoked})"
    if users:
        yield f"{_BY_CERTIFICATE} && {_issued_before(users, 'request.user')}"
    if nodes:
        is_of_a_node = f"name.startsWith('{marks.NODE}') || name.startsWith('{marks.KUBELET}')"
        is_revoked = _issued_before(nodes, "name.split(':', 3)[2]")
        yield f"([request.user] + request.groups).exists(name, ({is_of_a_node}) && {is_revoked})"
    if unmarked:
        is_marked = f"request.groups.exists(group, group.startsWith('{marks.ID}') || group.startsWith('{marks.NODE}'))"
        yield f"{_among(unmarked, 'request.user')} && {_BY_CERTIFICATE} && !{is_marked}"


def _batches(revocations: Sequence[Revocation]) -> Iterator[list[Revocation]]:
    batch: list[Revocation] = []
    size = 0
    for each in revocations:
        needed = len(_literal([each]))
        if size + needed > _MOST_CHARACTERS:
            yield batch
            batch, size = [], 0
        batch.append(each)
        size += needed
    yield batch


def _ticket_conditions(revocation: Revocation) -> Iterator[str]:
    """Each condition judges one range of tickets, so that none gets too long."""
    spared, low = revocation.spared, ""
    for first in range(0, len(spared) or 1, _MOST_TICKETS):
        batch = spared[first : first + _MOST_TICKETS]
        high = batch[-1] if first + _MOST_TICKETS < len(spared) else revocation.ticket
        in_range = f"group > '{marks.TICKET}{low}' && group <= '{marks.TICKET}{high}'"
        is_spared = f"'{' '.join(batch)}'.contains(group.substring({len(marks.TICKET)}))"
        yield f"request.groups.exists(group, {in_range} && !{is_spared})"
        low = high


def _conditions(revocations: Sequence[Revocation]) -> Iterator[str]:
    for batch in _batches([each for each in revocations if each.kind != TICKETS]):
        yield " || ".join(f"({clause})" for clause in _clauses(batch))
    for each in (each for each in revocations if each.kind == TICKETS):
        yield from _ticket_conditions(each)


def _authorizer(number: int, condition: str) -> Document:
    webhook = {
        "timeout": "2s",
        "failurePolicy": "Deny",
        "subjectAccessReviewVersion": "v1",
        "matchConditionSubjectAccessReviewVersion": "v1",
        "matchConditions": [{"expression": condition}],
        "connectionInfo": {"type": "KubeConfigFile", "kubeConfigFile": layout.current(KUBECONFIG_FILE)},
    }
    return {"type": "Webhook", "name": f"{_NAME}{number}", "webhook": webhook}


def witness(revocations: Sequence[Revocation]) -> str:
    """Returns an id that is revoked with exactly these. An API server that denies it has loaded them."""
    listed = [(each.label, each.at) for each in revocations if each.kind != SERIAL]
    return hashlib.sha256(repr(listed).encode()).hexdigest()[:32] if listed else ""


def text(theirs: Document, revocations: Sequence[Revocation]) -> str:
    """`theirs` may be an earlier result of this function."""
    listed = [Revocation(ID, witness(revocations), 0, 0, ()), *(each for each in revocations if each.kind != SERIAL)]
    ours = [_authorizer(*each) for each in enumerate(_conditions(listed))] if listed[1:] else []
    others = [each for each in theirs["authorizers"] if not str(each.get("name")).startswith(_NAME)]
    return json.dumps({**theirs, "authorizers": [*ours, *others]}, indent=1, ensure_ascii=False) + "\n"
