from __future__ import annotations

from ..._core import values
from ..._core.revocation import asking
from ..._host.host import Host
from ..._steps.executor import Step
from ..._steps.revocation import enforcing, ledger, revoke
from . import options


def for_revocation(host: Host, params: options.Params) -> Step:
    words = options.parsed(params, "credentials", values.list_of(asking.entry))
    files = {each["source"]: each["certificate"] for each in params["certificates"]}
    steps = {
        "revoked": lambda: revoke.run(host, words, files),
        "enforced": lambda: enforcing.run(host),
        "verified": lambda: enforcing.verify(host, params["servers"]),
        "cleared": lambda: revoke.clear_exposures(host, params["servers"]),
        "listed": lambda: ledger.run(host),
    }
    return steps[params["state"]]()
