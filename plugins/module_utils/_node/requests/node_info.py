from __future__ import annotations

from dataclasses import replace

from ..._core import formats, values
from ..._core.errors import KeelError
from ..._core.inputs import variables
from ..._core.model import roles
from ..._core.model.survey import InventoryHost, Survey
from ..._host import one_look
from ..._host.host import Host
from ..._host.store import revisions
from ..._steps import executor, on_node
from ..._steps.executor import Report, Step
from ..._steps.node import maintenance_mark, node_info, standby
from . import options


def _is_up_to_date(host: Host, survey: Survey, params: options.Params) -> bool:
    """Asks `join` in check mode. Whatever that cannot settle is left for a real call to do or to report."""
    from ..._core.rules import planning, sources
    from ..._steps.join.join import Join
    from ..._steps.join.terms import Access, Terms

    given = options.parsed(params, "compare", values.mapping)
    try:
        stated = InventoryHost("", roles.expand(given["roles"]), variables.normalise(given["settings"]), survey=survey)
        # A real call mends the last two without naming a change.
        if stated.has_moved or standby.is_installed(host) or not revisions.has_digests(host):
            return False
        wanted = options.wanted({**given, "settings": planning.own_settings(stated)})
        maintenance_mark.require_none(host)
        join = Join(host, replace(wanted, package=params["package"]), Access(), Terms(defer=True, exclusive=True))
        outcome = executor.execute(join.run(), check_mode=True)
    except KeelError:
        return False
    is_settled = outcome.values.get("pending") is False and outcome.values.get("source", sources.DISK) != sources.DISK
    return is_settled and not (outcome.changes or outcome.warnings)


def for_node_info(host: Host, params: options.Params) -> Step:
    offered = [params[name] for name in ("token", "new_token") if params[name]]
    settings = options.settings(params)
    host = one_look.of(host) if params["compare"] and not params["wait"] else host

    def look() -> Survey:
        return node_info.survey(
            host,
            offered,
            with_checks=params["checks"],
            with_kubeadm=params["kubeadm"],
            settings=settings,
            wanted_roles=roles.expand(params["roles"]) if params["roles"] else (),
        )

    def is_final(found: Survey) -> bool:
        return found.membership.works or bool(found.installed.broken)

    survey = on_node.settled(host, look, is_final) if params["wait"] else look()
    yield Report({"node": formats.plain(survey)})
    if params["compare"] and survey.membership.complete and not survey.membership.findings:
        yield Report({"up_to_date": _is_up_to_date(host, survey, params)})
