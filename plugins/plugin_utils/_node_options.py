"""Every host asks for these options, so no function here looks at all hosts."""

from __future__ import annotations

import json
from typing import Any

from ..module_utils._core.inputs import variables
from ..module_utils._core.model import roles, settings
from ..module_utils._core.model.survey import InventoryHost
from ..module_utils._core.rules import planning
from . import _inventory, _variables
from ._run import Run

# A task with no_log registers the result of `credentials` under this name, because the run's state holds no secret.
SECRETS = "_node_secrets"


def given(host: InventoryHost, *names: str) -> dict[str, Any]:
    return {name: host.given.get(name) for name in names}


def private(run: Run, host: InventoryHost) -> dict[str, Any]:
    """The run's state does not hold these settings, so they are read again. The survey has checked them."""
    raw = _variables.read(run.templar, run.variables, [variables.PREFIX + name for name in settings.PRIVATE])[0]
    parsed = variables.normalise({name.removeprefix(variables.PREFIX): raw[name] for name in raw}, private=True)
    found = settings.private_for(host.roles, {**host.given, **parsed}) if raw else {}
    return {"private_settings": json.dumps(found) if found else None}


def node(run: Run) -> dict[str, Any]:
    host = run.host
    return {"roles": host.roles, "settings": planning.node_settings(host, run.plan), **private(run, host)}


def s3_keys(run: Run, host: InventoryHost) -> dict[str, Any]:
    """An agent is never sent the keys."""
    source = run.variables if roles.is_server(host.roles) else {}
    return {
        name: _inventory.secret_in(run.templar, source, name) or None for name in ("s3_access_key", "s3_secret_key")
    }


def fetched(run: Run) -> Any:
    return run.variables.get(SECRETS, {})


def token(run: Run) -> str | None:
    """An agent never gets the server token that was fetched. With no server to fetch from, keel_token counts."""
    kind = "pinned_server_token" if roles.is_server(run.host.roles) else "join_token"
    return str(fetched(run).get(kind) or _inventory.secret_in(run.templar, run.variables, "token")) or None
