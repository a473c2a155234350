"""Answers the modules that work on one host, which may be blank."""

from __future__ import annotations

from ..._host.host import Host
from ..._steps.executor import Step
from ..._steps.node import bootstrap, checks, diagnose, reset
from . import options


def for_bootstrap(host: Host, params: options.Params) -> Step:
    wanted, token = options.wanted(params), params["token"] or ""
    supplied, passphrase = options.authorities(params), params["ca_passphrase"] or ""
    return bootstrap.run(host, wanted, token, supplied, passphrase, whole_node=params["whole_node"])


def for_diagnose(host: Host, _params: options.Params) -> Step:
    return diagnose.run(host)


def for_node_check(host: Host, params: options.Params) -> Step:
    return checks.gate(host, options.seconds(params, "health_timeout"))


def for_reset(host: Host, params: options.Params) -> Step:
    if params["state"] == "leaving":
        return reset.stop_api(host, params["confirm"])
    return reset.run(host, params["confirm"], uninstalls=params["uninstall"])
