from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from . import extra_files

_HEADER = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy"}
_LEVELS = ("None", "Metadata", "Request", "RequestResponse")
_OMISSIONS = ("omitStages", "omitManagedFields")
_POLICY_KEYS = (*_HEADER, "metadata", "rules", *_OMISSIONS)
_RULE_KEYS = ("level", "users", "userGroups", "verbs", "resources", "namespaces", "nonResourceURLs", *_OMISSIONS)
_READS = ["get", "list", "watch"]
_COMPONENTS = ["system:kube-controller-manager", "system:kube-scheduler", "system:kube-proxy"]
_STREAMS = ["pods/exec", "pods/attach", "pods/portforward", "pods/log", "pods/proxy", "services/proxy", "nodes/proxy"]
# A revoked certificate's open requests are found by these lines.
_SESSIONS = [
    {"level": "Metadata", "verbs": ["watch"]},
    {"level": "Metadata", "resources": [{"group": "", "resources": _STREAMS}]},
]
_OWN_READS = {"level": "None", "users": ["system:apiserver"], "verbs": _READS}
# No body is logged, so no Secret's content is. What components do all day is left out, but for their watches.
_RULES = [
    {"level": "Metadata", "resources": [{"group": "", "resources": ["secrets", "serviceaccounts/token"]}]},
    {"level": "None", "nonResourceURLs": ["/healthz*", "/livez*", "/readyz*", "/version"]},
    _OWN_READS,
    {"level": "None", "userGroups": ["system:serviceaccounts:kube-system"], "verbs": _READS},
    *_SESSIONS,
    {
        "level": "None",
        "resources": [
            {"group": "coordination.k8s.io", "resources": ["leases"]},
            {"group": "", "resources": ["events"]},
            {"group": "events.k8s.io", "resources": ["events"]},
        ],
    },
    {"level": "None", "users": _COMPONENTS, "verbs": _READS},
    {"level": "None", "userGroups": ["system:nodes"], "verbs": _READS},
    {"level": "Metadata"},
]


def _policy_of(rules: Sequence[object]) -> str:
    return json.dumps({**_HEADER, "omitStages": ["RequestReceived"], "rules": rules}, indent=2) + "\n"


DEFAULT_POLICY = _policy_of(_RULES)
SESSION_POLICY = _policy_of([_OWN_READS, {"level": "None", "userGroups": ["system:serviceaccounts"]}, *_SESSIONS])


def policy(value: Any) -> str:
    return extra_files.content({**_HEADER, **value} if isinstance(value, dict) else value)


def check(document: Any) -> None:
    """Also refuses a misspelt key, which the API server would pass over."""
    if not isinstance(document, dict) or not isinstance(document.get("rules"), list):
        raise ValueError("has no rules. Give the policy itself, as a mapping or with lookup('file', PATH), not a path.")
    if document["rules"] and any(document.get(key) != value for key, value in _HEADER.items()):
        raise ValueError("is no Policy of audit.k8s.io/v1. Give it that kind and apiVersion.")
    _check_keys(document, _POLICY_KEYS, "")
    for number, rule in enumerate(document["rules"], 1):
        if not isinstance(rule, dict) or rule.get("level") not in _LEVELS:
            raise ValueError(f"has no valid level in its rule {number}. Use one of: {', '.join(_LEVELS)}.")
        _check_keys(rule, _RULE_KEYS, f" in its rule {number}")


def _check_keys(found: dict[str, Any], known: tuple[str, ...], place: str) -> None:
    if unknown := [key for key in found if key not in known]:
        raise ValueError(f"has the unknown key {unknown[0][:100]!r}{place}. Use: {', '.join(known)}.")
