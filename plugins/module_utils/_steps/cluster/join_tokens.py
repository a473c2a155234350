"""List and revoke join tokens. Their secrets are not stored, so none can be shown."""

from __future__ import annotations

import time
from dataclasses import replace

from ..._core.errors import KeelError
from ..._core.outcome import Change, Outcome
from .. import fetching


def _date(moment: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment)) if moment else "never"


def run(revoke: str | None, *, dry_run: bool) -> Outcome:
    with fetching.cluster() as (_, store, _view):
        held, changes = store.join_tokens(), []
        if revoke is not None and revoke not in held:
            # Not echoed: it may be a whole token, given by mistake.
            raise KeelError(
                f"No join token has that id. Set keel_join_token_id to one of: {', '.join(held) or 'none'}."
            )
        if revoke and not held[revoke].revoked:
            held[revoke] = replace(held[revoke], revoked=True)
            changes.append(Change("revoke", f"the join token {revoke}"))
            if not dry_run:
                store.save_join_token(held[revoke])
    rows = [
        {
            "id": each.id,
            "state": each.state(time.time()),
            "created": _date(each.created),
            "expires": _date(each.expires),
            "nodes": list(each.names),
        }
        for each in sorted(held.values(), key=lambda each: each.created)
    ]
    return Outcome(tuple(changes), {"tokens": rows})
