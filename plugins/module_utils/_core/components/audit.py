from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .. import layout
from . import extra_files

if TYPE_CHECKING:
    from ..model.stored_settings import NodeSettings

POLICY_FILE = "audit-policy.yaml"
FLAGS = {
    "audit-policy-file": layout.current(POLICY_FILE),
    "audit-log-path": f"{layout.LOGS}/audit.log",
    "audit-log-maxage": 30,
    "audit-log-maxbackup": 10,
    "audit-log-maxsize": 100,
}
# Without an audit log, only the requests that stay open are noted, in memory, so that `revoke` can end them.
_SESSION_FLAGS = {
    "audit-policy-file": layout.current(POLICY_FILE),
    "audit-log-path": f"{layout.REVOKED}/sessions.log",
    "audit-log-maxbackup": 2,
    "audit-log-maxsize": 20,
}
# With any of these flags, the log may lack a request, be late, or be unreadable to us.
_OTHER_LOG = ("audit-policy-file", "audit-log-format", "audit-log-mode", "audit-log-compress", "audit-log-version")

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
_SESSION_POLICY = _policy_of([_OWN_READS, {"level": "None", "userGroups": ["system:serviceaccounts"]}, *_SESSIONS])


def _own_flags(settings: NodeSettings) -> dict[str, Sequence[str]]:
    spelt = {name.replace("_", "-"): words for name, words in settings.apiserver_args.items()}
    return {name: words for name, words in spelt.items() if name.startswith("audit-")}


def flags(settings: NodeSettings) -> Mapping[str, object]:
    return FLAGS if settings.audit_log else {} if _own_flags(settings) else _SESSION_FLAGS


def files(settings: NodeSettings) -> dict[str, str]:
    text = (settings.audit_policy or DEFAULT_POLICY) if settings.audit_log else _SESSION_POLICY
    return {POLICY_FILE: text} if flags(settings) else {}


def log_of_sessions(settings: NodeSettings) -> str:
    """Returns the file that tells who has which request open, or "" if the operator's settings leave none."""
    own, ours = _own_flags(settings), flags(settings)
    if not ours or (settings.audit_log and settings.audit_policy) or own.keys() & _OTHER_LOG:
        return ""
    path = own["audit-log-path"][-1] if "audit-log-path" in own else str(ours["audit-log-path"])
    return path if path.startswith("/") and path.endswith(".log") else ""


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
