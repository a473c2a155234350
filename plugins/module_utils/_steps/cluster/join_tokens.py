"""List and revoke join tokens. Their secrets are not stored, so none can be shown."""

from __future__ import annotations

import time
from dataclasses import replace

from ..._core.errors import KeelError
from ..._host.host import Host
from .. import fetching
from ..executor import Report, Step, change


def _date(moment: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment)) if moment else "never"


def run(host: Host, revoke: str | None) -> Step:
    with fetching.cluster(host) as (_, store, _view):
        stored = store.join_tokens()
        if revoke is not None and revoke not in stored:
            # The id is not echoed, since it may be a whole token, given by mistake.
            raise KeelError(
                f"No join token has that id. Set keel_join_token_id to one of: {', '.join(stored) or 'none'}."
            )
        if revoke and not stored[revoke].revoked:
            stored[revoke] = replace(stored[revoke], revoked=True)
            yield change("revoke", f"the join token {revoke}", store.save_join_token, stored[revoke])
    rows = [
        {
            "id": each.id,
            "state": each.state(host.clock.now()),
            "created": _date(each.created),
            "expires": _date(each.expires),
            "nodes": list(each.names),
        }
        for each in sorted(stored.values(), key=lambda each: each.created)
    ]
    yield Report({"tokens": rows})
