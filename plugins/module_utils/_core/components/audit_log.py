"""Choose where an API server logs its requests, and by which policy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .. import layout
from ..model.stored_settings import NodeSettings
from .audit import DEFAULT_POLICY, SESSION_POLICY

POLICY_FILE = "audit-policy.yaml"
_FLAGS = {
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


def _own_flags(settings: NodeSettings) -> dict[str, Sequence[str]]:
    spelt = {name.replace("_", "-"): words for name, words in settings.apiserver_args.items()}
    return {name: words for name, words in spelt.items() if name.startswith("audit-")}


def flags(settings: NodeSettings) -> Mapping[str, object]:
    return _FLAGS if settings.audit_log else {} if _own_flags(settings) else _SESSION_FLAGS


def files(settings: NodeSettings) -> dict[str, str]:
    text = (settings.audit_policy or DEFAULT_POLICY) if settings.audit_log else SESSION_POLICY
    return {POLICY_FILE: text} if flags(settings) else {}


def log_of_sessions(settings: NodeSettings) -> str:
    """Returns the file that tells who has which request open, or "" if the operator's settings leave none."""
    own, ours = _own_flags(settings), flags(settings)
    if not ours or (settings.audit_log and settings.audit_policy) or own.keys() & _OTHER_LOG:
        return ""
    path = own["audit-log-path"][-1] if "audit-log-path" in own else str(ours["audit-log-path"])
    return path if path.startswith("/") and path.endswith(".log") else ""
