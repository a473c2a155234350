"""Runs on a server. Prints, for many certificates, whether the product and the API server call them revoked."""

import importlib
import itertools
import json
import os
import sys

sys.path.insert(0, os.path.realpath("/usr/local/bin/kubekeel"))
host = importlib.import_module("kubekeel._host.host").Host()
rules = importlib.import_module("kubekeel._core.revocation.rules")
with importlib.import_module("kubekeel._steps.fetching").cluster(host) as (_, _, view):
    revoked = view.record.revocations

names = {kind: [each.name for each in revoked if each.kind == kind] for kind in ("id", "user", "node")}
users = [*names["user"], names["user"][0][:-1], "system:kube-proxy", "system:node:a1", "system:node:a2"]
owners = ["nothing", f"kubekeel:id:{names['id'][0]}", "kubekeel:id:c", "kubekeel:node:a1", "kubekeel:node:a2"]
times = {each.at + step for each in revoked if each.kind in ("user", "node") for step in (-1, 0)}
verdicts = []
with host.kube.session() as api:
    for user, *groups in itertools.product(users, owners, ["nothing", *(f"kubekeel:after:{at:011}" for at in times)]):
        extra = {"authentication.kubernetes.io/credential-id": ["X509SHA256=0"]}
        spec = {"user": user, "groups": groups, "extra": extra, "nonResourceAttributes": {"verb": "get", "path": "/"}}
        status = api.send("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})["status"]
        ours, theirs = rules.denies(revoked, user, groups), status.get("denied", False)
        verdicts.append({"user": user, "groups": groups, "ours": ours, "theirs": theirs})
print(json.dumps(verdicts))
