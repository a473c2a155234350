"""The closing lines of each playbook: what stands now, what was skipped, and the next step."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..module_utils._core.model.survey import InventoryHost
from ..module_utils._core.rules import planning
from ..module_utils._core.rules.planning import Plan
from ..module_utils._core.rules.status import UNEXPORTED
from ..module_utils._core.rules.topology import names

# These playbooks have work to do on every host.
_EVERY_HOST = ("site", "prepare", "reset", "reboot", "renew_certs", "upgrade")
_EXPORTING = ("site", "kubeconfig", "join_token", "rotation", "snapshot")
_LISTED = 10
_CHECK = "Next: run status, which shows the cluster's health."


def _exported(export: Mapping[str, Any]) -> list[str]:
    told = {
        "kubeconfig_dest": "Use it: kubectl --kubeconfig {} get nodes",
        "server_token_dest": "The server token is in {}. Keep it safe: snapshots open only with it.",
        "pinned_server_token_dest": "The pinned server token is in {}. It opens the whole cluster, and never expires.",
        "join_token_dest": f"The join token {export.get('join_token_id', '')} is in {{}}.",
    }
    lines = [text.format(export[key]) for key, text in told.items() if key in export]
    return [*lines, *([UNEXPORTED] if export.get("token_unexported") else [])]


def _site(plan: Plan, done: Sequence[InventoryHost], cluster: str) -> list[str]:
    new, own_network = [host for host in done if not host.joined], plan.shared.get("cni") == "none"
    joined = [f"{host.name} joined as {host.node_name} at {planning.node_ip(host, plan)}." for host in new[:_LISTED]]
    return [
        f"The cluster {cluster} runs Kubernetes {plan.versions.kubernetes}; {len(done)} host(s) are up to date.",
        *joined,
        *(["Next: install a pod network, unless keel_manifests holds one."] if new and own_network else []),
    ]


def _body(
    playbook: str, plan: Plan, done: Sequence[InventoryHost], cluster: str, results: Mapping[str, Any]
) -> list[str]:
    nodes = names([host for host in done if host.joined])
    if playbook == "site":
        return _site(plan, done, cluster)
    if playbook == "status":
        status = results["_cluster_status"]
        verdict = [*(f"PROBLEM: {each}" for each in status["problems"]), f"Next: {status['next_step']}"]
        return [*status["table"], *(["The cluster is healthy."] if status["healthy"] else verdict)]
    if playbook == "join_token":
        rows = [
            f"{each['id']}  {each['state']}  expires {each['expires']}"
            for each in results["_cluster_tokens"]["tokens"]
            if not each["nodes"]
        ]
        urls = results["_cluster_export"].get("join_urls")
        return [*(rows or ["There is no join token for agents."]), *([f"Join URLs: {', '.join(urls)}"] if urls else [])]
    if playbook == "rotation":
        rotation = results["_cluster_rotation"]
        return [*rotation["notes"], *([] if rotation["phase"] else [_CHECK])]
    if playbook == "snapshot":
        taken = results["_cluster_snapshot"]
        copies = [f"It is copied to {taken[key]}." for key in ("url", "dest") if key in taken]
        return [
            f"The snapshot is verified, and is on {taken['node_name']} as {taken['path']}.",
            *(copies or ["Next: keep a copy off the cluster, with keel_snapshot_dest or keel_s3_url."]),
        ]
    if playbook == "upgrade":
        behind, target = results["_cluster_upgrade"]["behind"], plan.versions
        if behind:
            return [
                f"No kubelet was upgraded, because {', '.join(behind)} has not been. Next: run upgrade on all servers."
            ]
        return [f"Kubernetes {target.kubernetes} and etcd {target.etcd} run on {nodes}.", _CHECK]
    if playbook == "remove_node":
        removed = ", ".join(results["_cluster_removal"]["nodes"])
        return [
            f"Removed from {cluster}: {removed}." if removed else f"{cluster} has none of those nodes.",
            "Next: take them out of the inventory, or site adds them again.",
            "Clean any that did not answer with reset, which deletes its data and its snapshots.",
        ]
    return [
        {
            "prepare": f"Prepared: {names(done)}. Next: run site, or write /etc/kubekeel/join.yaml on a host.",
            "reset": f"Blank again: {names(done)}. Next: run site to build a new cluster.",
            "reboot": f"Rebooted and healthy: {nodes}. {_CHECK}",
            "renew_certs": f"Have new certificates: {nodes}. {_CHECK}",
            "kubeconfig": f"The kubeconfig of {cluster} is up to date.",
        }[playbook]
    ]


def _facts(playbook: str, results: Mapping[str, Any]) -> dict[str, Any]:
    """What a later job of a workflow may want to know."""
    if playbook == "status":
        status = results["_cluster_status"]
        return {"healthy": status["healthy"], "problems": list(status["problems"])}
    if playbook == "rotation":
        rotation = results["_cluster_rotation"]
        return {"rotation_id": rotation["rotation_id"], "rotation_phase": rotation["phase"]}
    if playbook == "snapshot":
        taken = results["_cluster_snapshot"]
        return {"snapshot": {key: taken[key] for key in ("node_name", "path", "url", "dest") if key in taken}}
    if playbook == "join_token":
        return {"join_token_id": results["_cluster_export"].get("join_token_id", "")}
    return {}


def summary(
    playbook: str,
    plan: Plan,
    done: Sequence[InventoryHost],
    silent: Sequence[InventoryHost],
    cluster: str,
    results: Mapping[str, Any],
) -> dict[str, Any]:
    """`results` are the run's variables, among them those that the roles have registered."""
    export = results["_cluster_export"] if playbook in _EXPORTING else {}
    failures = [str(export["msg"])] if export.get("msg") else []
    if playbook == "rotation" and results["_cluster_rotation"]["waiting"]:
        failures.append("The rotation is not finished. Next: run the playbook again.")
    if playbook in _EVERY_HOST:
        failures += [f"SKIPPED: {host.name} did not answer ({host.silence})." for host in silent]
        failures += ["Next: run again when it is back or, if it is lost, run remove_node."] if silent else []
    if results.get("ansible_check_mode") and playbook != "status":
        lines = ["This was a dry run, and nothing was changed. With --diff, each task lists what it would do."]
        lines += [f"{plan.founder_label} would found the cluster."] if plan.founder_label else []
        lines += results["_cluster_rotation"]["notes"] if playbook == "rotation" else []
        lines += [f"It would {change}." for change in export.get("changes", ())]
        lines += ["Next: run it without --check."]
    else:
        lines = [*_body(playbook, plan, done, cluster, results), *_exported(export)]
    unhealthy = playbook == "status" and not results["_cluster_status"]["healthy"]
    return {
        "playbook": playbook,
        "cluster_name": "" if playbook in ("prepare", "reset") else cluster,
        "kubernetes_version": plan.versions.kubernetes,
        "failed": bool(failures) or unhealthy,
        "summary": [*lines, *failures],
        **_facts(playbook, results),
    }
