from __future__ import annotations

import contextlib
import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..module_utils._core import formats, ips
from ..module_utils._core.errors import KeelError
from ..module_utils._core.inputs import variables
from ..module_utils._core.model import roles, tokens
from ..module_utils._core.model.survey import InventoryHost, Survey
from ..module_utils._core.rules import dropped_settings, planning
from . import _lacking, _node_options, _variables
from ._operation import Operation
from ._run import Run
from ._run_state import Surveyed, SurveyedOutside


class SilentError(Exception):
    """The host cannot be reached, which is a result of the survey and no failure."""


def _sources(settings: dict[str, Any], raw: dict[str, Any]) -> dict[str, Any]:
    """Returns the options from which a blank host tells what it would install."""
    names = ("kubernetes_version", "etcd_version", "join_url", "mirror", "no_proxy")
    found: dict[str, Any] = {"settings": {name: settings[name] for name in names if name in settings}}
    if "mirror" in settings and raw.get("keel_http_proxy"):
        found["private_settings"] = json.dumps({"http_proxy": raw["keel_http_proxy"]})
    return found


def _described(run: Run, operation: Operation, outside: str) -> tuple[InventoryHost, dict[str, Any]]:
    """Returns the host as the inventory has it, and the options of `node_info`."""
    name, source = outside or run.name, run.variables_of(outside) if outside else run.variables
    raw, unread = _variables.read(run.templar, source, ["ansible_host", *filter(variables.is_read, source)])
    settings, problems = variables.from_host(raw)
    try:
        node_roles = roles.from_groups(source["group_names"], run.variables["groups"], settings)
    except KeelError as error:
        node_roles, problems = roles.ALL, [*problems, str(error)]
    if operation.works_without_groups and not roles.has_groups(run.variables["groups"], settings):
        node_roles = roles.ALL
    wanted = operation.surveyed_tokens
    secrets = {each: str(raw[f"keel_{each}"]) for each in wanted if raw.get(f"keel_{each}") and not problems}
    host = InventoryHost(
        name,
        node_roles,
        settings,
        (*unread, *problems),
        in_run=not outside,
        token_kind=("pinned" if tokens.parse(secrets["token"]).pin else "bare") if "token" in secrets else "",
        aliases=tuple(dict.fromkeys(ips.spelt(str(each).lower()) for each in (name, raw.get("ansible_host", name)))),
        # Another host's variables are evaluated as they are read, so those of a host outside the run are left alone.
        foreign=() if outside else variables.foreign_in(source),
        mentioned=dropped_settings.mentioned(raw, settings),
    )
    offered = secrets if "token" in secrets and roles.is_server(node_roles) else {}
    asked: dict[str, Any] = {**offered, "checks": operation.checks_nodes and not outside, "wait": operation.read_only}
    if operation.installs and not problems:
        asked["roles"] = list(node_roles)
    if operation.inspects_kubeadm:
        asked["kubeadm"] = True
    elif operation.installs and not problems:
        asked.update(_sources(settings, raw))
    if operation.compares_nodes and not (outside or host.problems):
        options = {**_node_options.private(run, host), **_node_options.s3_keys(run, host)}
        asked["compare"] = json.dumps({**options, "roles": host.roles, "settings": settings})
    return host, asked


def _lacks_nothing(host: InventoryHost) -> bool:
    # The plan reports a bad keel_artifacts_dir.
    with contextlib.suppress(KeelError):
        return not _lacking.on(replace(host, given=planning.own_settings(host))).anything
    return False


def _survey_in(result: dict[str, Any]) -> Survey:
    if "node" not in result:
        output = " ".join(str(result.get(key, "")).strip()[-400:] for key in ("msg", "module_stderr", "module_stdout"))
        raise SilentError(
            f"It cannot be surveyed: {output.strip()} The survey needs /usr/bin/python3, and root or sudo"
        )
    return formats.build(Survey, result["node"], "The survey")


def survey(
    run: Run,
    operation: Operation,
    outside: str,
    node_info: Callable[[dict[str, Any]], dict[str, Any]],
    now: Callable[[], float],
) -> InventoryHost | None:
    """Surveys the task's host, or the server `outside` the play. Returns None for a host in no group of the cluster."""
    host, asked = _described(run, operation, outside)
    if not outside and run.name == run.variables["ansible_play_batch"][0]:
        operation.begin(run, host)
    if host.roles:
        try:
            result = node_info(asked)
            found = _survey_in(result)
            host = replace(host, survey=found, clock_offset=found.time - int(now()))
            host = replace(host, is_up_to_date=bool(result.get("up_to_date")) and _lacks_nothing(host))
        except SilentError as error:
            host = replace(host, silence=str(error))
    seen = operation.as_seen(host) if host.roles else None
    run.state.put(SurveyedOutside(seen) if outside else Surveyed(seen), host.name)
    return seen


def excluded_servers(run: Run) -> list[str]:
    """Returns the inventory's servers that --limit, `hosts`, `serial` or an earlier failure keeps out of the survey."""
    batch = dict.fromkeys(run.batch)
    first = next(filter(None, (run.result(Surveyed, name).host for name in batch)), None)
    servers = roles.server_hosts(run.variables["groups"], first.given) if first else []
    return [name for name in servers if name not in batch]


def surveyed_hosts(run: Run) -> list[InventoryHost]:
    """Returns the batch and the servers outside it, for an operation that is still planning."""
    outside = (run.result(SurveyedOutside, name) for name in excluded_servers(run))
    return [each.host for each in (*(run.result(Surveyed, name) for name in run.batch), *outside) if each.host]
