from __future__ import annotations

from typing import Any

from .. import layout
from .services import apiserver

Object = dict[str, Any]

RBAC = "rbac.authorization.k8s.io"


def binding(name: str, role: str, subject: Object) -> Object:
    return {
        "apiVersion": f"{RBAC}/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": name},
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
        "subjects": [subject],
    }


def access() -> list[Object]:
    return [
        binding(layout.ADMIN_GROUP, "cluster-admin", {"apiGroup": RBAC, "kind": "Group", "name": layout.ADMIN_GROUP}),
        binding(
            "kubekeel:apiserver-to-kubelet",
            "system:kubelet-api-admin",
            {"apiGroup": RBAC, "kind": "User", "name": apiserver.KUBELET_CLIENT_USER},
        ),
    ]
