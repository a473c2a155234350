"""Pods that have an emptyDir at /scratch."""

from .cluster import BUSYBOX


def pod_spec(node, script="", medium=""):
    mounts = [{"name": "scratch", "mountPath": "/scratch"}]
    command = ["sh", "-c", f"{script}\nsleep 9999"]
    return {
        "nodeName": node,
        "terminationGracePeriodSeconds": 0,
        "containers": [{"name": "main", "image": BUSYBOX, "command": command, "volumeMounts": mounts}],
        "volumes": [{"name": "scratch", "emptyDir": {"medium": medium}}],
    }


def deployment(name, spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": spec}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}
