"""Answers the modules that work on one host, which may be blank."""

from __future__ import annotations

from ..._core import formats
from ..._core.components.needs import Shipment
from ..._core.model import roles
from ..._host.host import Host
from ..._steps.executor import Step
from ..._steps.node import bootstrap, checks, claim, diagnose, prepare, reset
from . import options


def for_bootstrap(host: Host, params: options.Params) -> Step:
    wanted, token = options.wanted(params), params["token"] or ""
    supplied, passphrase = options.authorities(params), params["ca_passphrase"] or ""
    return bootstrap.run(host, wanted, token, supplied, passphrase, whole_node=params["whole_node"])


def for_claim(host: Host, params: options.Params) -> Step:
    return claim.run(host, params["founder"])


def for_diagnose(host: Host, _params: options.Params) -> Step:
    return diagnose.run(host)


def for_node_check(host: Host, params: options.Params) -> Step:
    return checks.gate(host, options.seconds(params, "health_timeout"))


def for_prepare(host: Host, params: options.Params) -> Step:
    shipment, settings = formats.build(Shipment, params["shipment"], "The shipment"), options.settings(params)
    request = prepare.PrepareRequest(roles.expand(params["roles"]), settings, shipment, params["standby"])
    return prepare.run(host, request)


def for_reset(host: Host, params: options.Params) -> Step:
    if params["state"] == "leaving":
        return reset.stop_api(host, params["confirm"])
    return reset.run(host, params["confirm"], uninstalls=params["uninstall"])
