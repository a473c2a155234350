from __future__ import annotations

from collections.abc import Callable

from ..._host.host import Host
from ..._steps import on_node
from ..._steps.executor import Step, Then
from ..._steps.join.terms import Access
from . import options


def _chosen(host: Host, params: options.Params) -> Step:
    # These steps need libraries that a host gets from `prepare`.
    from ..._steps.adoption import finishing, proxy_fence, recording, rollback, turns

    seconds = options.seconds(params, "health_timeout")
    wanted, etcd_secret = options.wanted(params), params["etcd_ca"] or ""
    access = Access((*params["urls"], *wanted.join_urls), params["token"] or "")
    steps: dict[str, Callable[[], Step]] = {
        "renewed": lambda: recording.renew(host),
        "etcd_key": lambda: recording.etcd_key(host),
        "recorded": lambda: recording.run(host, wanted, params["cluster"], access.token, etcd_secret, seconds),
        "server": lambda: turns.server(host, wanted, access, seconds),
        "fenced": lambda: proxy_fence.put_up(host),
        "node": lambda: turns.node(host, wanted, access, seconds),
        "committed": lambda: finishing.commit(host),
        "encrypted": lambda: finishing.encrypt(host),
        "retired": lambda: finishing.retire(host),
        "node_undone": lambda: rollback.node(host, seconds),
        "server_undone": lambda: rollback.server(host, seconds),
        "erased": lambda: rollback.erase(host),
        "forgotten": lambda: rollback.forget(host),
    }
    yield from steps[params["state"]]()


def for_adoption(host: Host, params: options.Params) -> Step:
    yield Then(lambda: on_node.locked(host, _chosen(host, params)))
