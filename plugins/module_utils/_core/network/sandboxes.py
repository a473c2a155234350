"""Reads what containerd and the CNI plugins say of a pod's sandbox."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .. import ips, layout
from .addresses import TRIAL, Holder

TRIAL_POD = ("kube-system", "kubekeel-trial")


def holder(sandbox: str, arguments: Mapping[str, str]) -> Holder:
    namespace, name = (arguments.get(f"K8S_POD_{part}", "") for part in ("NAMESPACE", "NAME"))
    # Each trial has a UID of its own. Under one name they share an address, and leave the others to rest.
    return Holder(
        TRIAL if (namespace, name) == TRIAL_POD else arguments.get("K8S_POD_UID", sandbox), namespace, sandbox
    )


def addresses(result: Mapping[str, Any]) -> list[str]:
    return [ips.spelt(each["address"].partition("/")[0]) for each in result.get("ips") or ()]


def attached(found: Holder, result: Mapping[str, Any]) -> Holder:
    """Adds the pod's devices from the result of the plugin `bridge`."""
    devices = result.get("interfaces") or ()
    inside: Mapping[str, str] = next((each for each in devices if each.get("sandbox")), {})
    outside = (each["name"] for each in devices if not each.get("sandbox") and each["name"] != layout.BRIDGE_DEVICE)
    port, mac = next(outside, ""), inside.get("mac", "")
    if not (re.fullmatch(r"\w{1,15}", port) and re.fullmatch(r"[0-9a-f]{2}(:[0-9a-f]{2}){5}", mac)):
        return found
    return replace(found, port=port, mac=mac, netns=inside["sandbox"])
