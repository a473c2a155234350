from __future__ import annotations

from ..._core import values
from ..._core.inputs import parsers
from ..._host.host import Host
from ..._steps import on_node
from ..._steps.executor import Step
from . import options


def for_credentials(host: Host, params: options.Params) -> Step:
    def hand_out() -> Step:
        from ..._steps.cluster import credentials

        request = credentials.CredentialsRequest(
            kubeconfig=params["kubeconfig"],
            certificate=params["certificate"],
            user=params["user"] and options.parsed(params, "user", parsers.subject),
            groups=tuple(options.parsed(params, "groups", values.list_of(parsers.subject))),
            kubeconfig_ttl=options.parsed(params, "kubeconfig_ttl", parsers.short_life),
            server_token=params["server_token"],
            join_token=params["join_token"],
            ttl=options.seconds(params, "ttl"),
            token_is_known=params["token_is_known"],
            token_digest=params["token_digest"] or "",
            names=tuple(params["nodes"]),
        )
        return credentials.run(host, request)

    return on_node.once_joined(host, hand_out)
