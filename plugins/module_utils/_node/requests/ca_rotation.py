from __future__ import annotations

from ..._core.model.record import PARTS
from ..._host.host import Host
from ..._steps.executor import Step
from . import options


def step(host: Host, params: options.Params) -> Step:
    from ..._steps.rotation import rotate, rotation_start

    request = rotation_start.RotationRequest(
        parts=tuple(part for part in PARTS if part in params["parts"]),
        id=params["id"],
        until=params["until"],
        rollback=params["rollback"],
        skip=tuple(params["skip"]),
        start=params["start"],
        authorities=options.authorities(params),
        passphrase=params["ca_passphrase"] or "",
        new_token=(params["new_token"] or "").strip(),
    )
    return rotate.run(host, request)
