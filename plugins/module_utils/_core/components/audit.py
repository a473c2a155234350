"""The API server's audit log."""

from __future__ import annotations

import json
from typing import Any

from .. import layout
from . import extra_files

POLICY_FILE = "audit-policy.yaml"
FLAGS = {
    "audit-policy-file": layout.current(POLICY_FILE),
    "audit-log-path": f"{layout.LOGS}/audit.log",
    "audit-log-maxage": 30,
    "audit-log-maxbackup": 10,
    "audit-log-maxsize": 100,
}

_HEADER = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy"}
_READS = ["get", "list", "watch"]
_COMPONENTS = ["system:apiserver", "system:kube-controller-manager", "system:kube-scheduler", "system:kube-proxy"]
# No body is logged, so no Secret's content is. What components do all day is left out.
_RULES = [
    {"level": "Metadata", "resources": [{"group": "", "resources": ["secrets", "serviceaccounts/token"]}]},
    {"level": "None", "nonResourceURLs": ["/healthz*", "/livez*", "/readyz*", "/version"]},
    {
        "level": "None",
        "resources": [
            {"group": "coordination.k8s.io", "resources": ["leases"]},
            {"group": "", "resources": ["events"]},
            {"group": "events.k8s.io", "resources": ["events"]},
        ],
    },
    {"level": "None", "users": _COMPONENTS, "verbs": _READS},
    {"level": "None", "userGroups": ["system:nodes", "system:serviceaccounts:kube-system"], "verbs": _READS},
    {"level": "Metadata"},
]
DEFAULT_POLICY = json.dumps({**_HEADER, "omitStages": ["RequestReceived"], "rules": _RULES}, indent=2) + "\n"


def policy(value: Any) -> str:
    text = extra_files.content({**_HEADER, **value} if isinstance(value, dict) else value)
    if "rules" not in text:
        raise ValueError("has no rules. Give the policy itself, as a mapping or with lookup('file', PATH), not a path.")
    return text
