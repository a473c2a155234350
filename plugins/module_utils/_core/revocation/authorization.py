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
from .section import ID, NODE, SERIAL, UNMARKED, USER, Revocation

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
# An expression may have 100,000 characters. Each revocation takes its name twice, and this many beside that.
_MOST_CHARACTERS, _OVERHEAD = 90_000, 40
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


def _literal(value: object) -> str:
    """JSON's strings and objects are also those of CEL."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _among(names: Sequence[str], word: str) -> str:
    """Searching one string costs far less than building a list for each request."""
    lines = "".join(f"\n{name}" for name in names)
    return f"{_literal(lines + chr(10))}.contains('\\n' + {word} + '\\n')"


def _issued_before(times: Mapping[str, int], word: str) -> str:
    lowest = f"{_literal({name: marks.after(at) for name, at in times.items()})}[{word}]"
    is_later = f"request.groups.exists(mark, mark.startsWith('{marks.AFTER}') && mark >= {lowest})"
    return f"{_among(list(times), word)} && !{is_later}"


def _clauses(revocations: Sequence[Revocation]) -> Iterator[str]:
    times = {
        kind: {each.name: each.at for each in revocations if each.kind == kind} for kind in (ID, USER, NODE, UNMARKED)
    }
    if times[ID]:
        is_revoked = _among(list(times[ID]), f"group.substring({len(marks.ID)})")
        yield f"request.groups.exists(group, group.startsWith('{marks.ID}') && {is_revoked})"
    if times[USER]:
        yield f"{_BY_CERTIFICATE} && {_issued_before(times[USER], 'request.user')}"
    if times[NODE]:
        name = f"name.substring(name.startsWith('{marks.NODE}') ? {len(marks.NODE)} : {len(marks.KUBELET)})"
        is_of_a_node = f"name.startsWith('{marks.NODE}') || name.startsWith('{marks.KUBELET}')"
        is_revoked = _issued_before(times[NODE], name)
        yield f"([request.user] + request.groups).exists(name, ({is_of_a_node}) && {is_revoked})"
    if times[UNMARKED]:
        is_marked = f"request.groups.exists(group, group.startsWith('{marks.ID}') || group.startsWith('{marks.NODE}'))"
        yield f"{_among(list(times[UNMARKED]), 'request.user')} && {_BY_CERTIFICATE} && !{is_marked}"


def _batches(revocations: Sequence[Revocation]) -> Iterator[list[Revocation]]:
    batch: list[Revocation] = []
    size = 0
    for each in revocations:
        needed = len(each.name) + 2 if each.kind == ID else 2 * len(_literal(each.name)) + _OVERHEAD
        if size + needed > _MOST_CHARACTERS:
            yield batch
            batch, size = [], 0
        batch.append(each)
        size += needed
    yield batch


def _authorizer(number: int, revocations: Sequence[Revocation]) -> Document:
    condition = " || ".join(f"({clause})" for clause in _clauses(revocations))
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
    ours = [_authorizer(*each) for each in enumerate(_batches(listed))] if listed[1:] else []
    others = [each for each in theirs["authorizers"] if not str(each.get("name")).startswith(_NAME)]
    return json.dumps({**theirs, "authorizers": [*ours, *others]}, indent=1, ensure_ascii=False) + "\n"
