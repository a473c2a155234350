"""The lookup's questions about one host's arguments. Every host asks them, so none looks at all hosts."""

from __future__ import annotations

from typing import Any

from ..module_utils._core.inputs import variables
from ..module_utils._core.model import roles, settings
from ..module_utils._core.rules import planning
from . import _inventory, _variables
from ._operation import Question
from ._registered import ROTATION, TOKENS, UPGRADE, Registered


def _settings(run: Registered) -> dict[str, Any]:
    return planning.node_settings(run.host, run.plan) if run.host else {}


def _private_settings(run: Registered) -> dict[str, Any]:
    """They are in no registered result, so they are read again. The survey has checked them."""
    raw = _variables.read(run.templar, run.variables, [variables.PREFIX + name for name in settings.PRIVATE])[0]
    if not raw or run.host is None:
        return {}
    private = variables.normalise({name.removeprefix(variables.PREFIX): raw[name] for name in raw}, private=True)
    return settings.private_for(run.host.roles, {**run.host.given, **private})


def _server_secret(run: Registered, name: str) -> str:
    """One of the host's own secrets, such as an S3 key, which an agent is never sent."""
    return _inventory.secret_in(run.templar, run.variables, name) if roles.is_server(run.require_host().roles) else ""


def _token_to_join_with(run: Registered) -> str:
    """An agent never gets the server token that was fetched. With no server to fetch from, keel_token counts."""
    kind = "pinned_server_token" if roles.is_server(run.require_host().roles) else "join_token"
    return str(run.variables.get(TOKENS, {}).get(kind) or _inventory.secret_in(run.templar, run.variables, "token"))


def _urls_to_join_at(run: Registered) -> list[str]:
    return list(run.variables.get(TOKENS, {}).get("join_urls", run.plan.join_urls))


def _remaining_steps(run: Registered) -> Any:
    """For the option `rehearsal` of `join`: the rest of a rotation or an upgrade that check mode has not begun."""
    results = [run.variables.get(name, {}) for name in (ROTATION, UPGRADE)]
    return next((each["rehearsal"] for each in results if "rehearsal" in each), None)


QUESTIONS: dict[str, Question] = {
    "settings": _settings,
    "private_settings": _private_settings,
    "server_secret": _server_secret,
    "token_to_join_with": _token_to_join_with,
    "urls_to_join_at": _urls_to_join_at,
    "remaining_steps": _remaining_steps,
}
