"""Decides where an upgrade may go from the phase that it is in, and tells the operator."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ..model.settings import Versions
from ..model.survey import InventoryHost
from ..model.upgrade_state import FINISHED, FINISHING, RETURNED, RETURNING, UpgradeState, minor
from ..values import version_key

ROLL_BACK = "upgrade -e keel_upgrade_rollback=true"
_CONTROL_PLANE = ("apiserver_args", "controller_manager_args", "scheduler_args")
# Each of these flags lets a binary store what the version that it emulates cannot read.
_EMULATION_FLAGS = ("emulated-version", "emulation-forward-compatible", "runtime-config-emulation-forward-compatible")


def described(versions: Versions) -> str:
    return f"Kubernetes {versions.kubernetes} and etcd {versions.etcd}"


def _variables(versions: Versions, other: Versions) -> list[str]:
    names = (name for name in ("kubernetes", "etcd") if getattr(versions, name) != getattr(other, name))
    return [f"keel_{name}_version={getattr(versions, name)}" for name in names]


def set_back(upgrade: UpgradeState) -> str:
    return " and ".join(_variables(upgrade.origin, upgrade.target))


def standing(upgrade: UpgradeState) -> str:
    """Says where an upgrade under way stands, and what may come next."""
    old, new = upgrade.origin.kubernetes, upgrade.target.kubernetes
    finish = " -e ".join(["upgrade", *_variables(upgrade.target, upgrade.origin)])
    if upgrade.phase == RETURNING:
        return f"The way back to {described(upgrade.origin)} is not finished. Run {ROLL_BACK}."
    if upgrade.phase == FINISHING:
        return f"The upgrade to {described(upgrade.target)} is not finished. Run {finish}."
    mode = f", which behaves as {minor(old)}" if upgrade.is_minor else ""
    return (
        f"The control planes are in the trial of Kubernetes {new}{mode}, and the kubelets stay at {old}. "
        f"To finish, run {finish}. To go back, run {ROLL_BACK}."
    )


def forward(upgrade: UpgradeState, running: Versions, target: Versions, *, holds: bool) -> Iterator[str]:
    """Past the trial, a later patch may replace the target, as the way out of one that does not work."""
    aimed, asked = upgrade.target.kubernetes, target.kubernetes
    if upgrade.phase == FINISHING:
        if minor(asked) != minor(aimed) or version_key(asked) < version_key(aimed):
            yield f"keel_kubernetes_version is {asked}. {standing(upgrade)}"
        elif holds:
            yield f"The trial is over, so unset keel_upgrade_until. {standing(upgrade)}"
    elif upgrade.is_under_way and (asked != aimed or target == running):
        yield f"keel_kubernetes_version is {asked}. {standing(upgrade)}"
    elif holds and asked == running.kubernetes:
        yield (
            f"The cluster runs Kubernetes {asked} already, and only a new version of that has a trial. "
            "Raise keel_kubernetes_version, or unset keel_upgrade_until."
        )


def only_snapshot(upgrade: UpgradeState) -> str:
    host, _, path = upgrade.snapshot.partition(": ")
    if not path:
        return (
            "Only a restore goes back, and it loses every write since. "
            "To choose a snapshot, run snapshot with keel_snapshot_action=list."
        )
    return (
        f"Only the snapshot {path} on {host} goes back, and it loses every write since. "
        f"To use it, set {set_back(upgrade)}, and run restore with that path in keel_snapshot."
    )


def back(upgrade: UpgradeState, running: Versions) -> Iterator[str]:
    ended_at = {FINISHED: upgrade.target, RETURNED: upgrade.origin}.get(upgrade.phase, running)
    if upgrade.origin == upgrade.target or ended_at != running:
        yield f"The cluster has recorded no upgrade to take back. {only_snapshot(UpgradeState())}"
    elif upgrade.is_past_return:
        yield (
            f"The upgrade to {described(upgrade.target)} is past its trial, and may have stored what "
            f"{described(upgrade.origin)} cannot read. {only_snapshot(upgrade)}"
        )


def left_emulation(upgrade: UpgradeState, name: str) -> str:
    return (
        f"The API server of {name} runs as Kubernetes {minor(upgrade.target.kubernetes)}, and may have stored what "
        f"{upgrade.origin.kubernetes} cannot read. {only_snapshot(upgrade)}"
    )


def own_emulation(host: InventoryHost) -> Iterator[str]:
    """The operator's flag would win over the trial's, and outlast it beside newer kubelets."""
    for variable in _CONTROL_PLANE if host.membership.node.has_control_plane or not host.joined else ():
        for flag in (name for name in host.given.get(variable, {}) if name.replace("_", "-") in _EMULATION_FLAGS):
            yield (
                f"keel_{variable} sets --{flag}, and an upgrade to a new minor version controls emulation itself. "
                "Remove the flag, and run site."
            )


def alpha_apis(host: InventoryHost) -> Iterator[str]:
    words = ",".join(host.given.get("apiserver_args", {}).get("runtime-config", ())).lower().split(",")
    enabled = [word.partition("=")[0].strip() for word in words if not word.endswith("=false")]
    if alpha := [name for name in enabled if "alpha" in name or name == "api/all"]:
        yield (
            f"Its --runtime-config enables {', '.join(alpha)}. Kubernetes does not emulate alpha APIs, so the way back "
            "does not cover their objects."
        )


def without_target(upgrade: UpgradeState, stated: Mapping[str, Any]) -> dict[str, Any]:
    """While an upgrade is under way, the inventory may name the versions at either end of it."""
    aimed = {"kubernetes_version": upgrade.target.kubernetes, "etcd_version": upgrade.target.etcd}
    return {name: value for name, value in stated.items() if not (upgrade.is_under_way and aimed.get(name) == value)}
