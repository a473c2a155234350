"""What a rotation must do through the API, once every member has confirmed a step."""

from __future__ import annotations

import calendar
import time
from http import HTTPStatus

from .._core.record import CLIENT, FRONT_PROXY, Record
from .._host import kube
from .._host.kube import Kube, Object, RejectedError

_SECRETS = "/api/v1/secrets"
_AUTHENTICATION = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"


def _label(document: Object) -> str:
    return f"{document['metadata']['namespace']}/{document['metadata']['name']}"


def _path(secret: Object) -> str:
    return kube.path_of({"apiVersion": "v1", "kind": "Secret", "metadata": secret["metadata"]})


def _token_secrets(api: Kube) -> list[Object]:
    return list(api.items(_SECRETS, fieldSelector="type=kubernetes.io/service-account-token"))


def token_secrets(api: Kube) -> list[str]:
    return [_label(secret) for secret in _token_secrets(api)]


def reissue_token_secrets(api: Kube) -> list[str]:
    """The controller manager fills in a token that is missing. Returns the Secrets that allowed it."""
    done = []
    for secret in _token_secrets(api):
        if not secret.get("immutable"):
            api.patch(_path(secret), {"data": {"token": None}})
            done.append(_label(secret))
    return done


def rewrite_secrets(api: Kube) -> int:
    """An update that changes nothing still stores a Secret anew if it was encrypted with another key."""
    count = 0
    for secret in api.items(_SECRETS):
        try:
            api.patch(_path(secret), {})
        except RejectedError as error:
            # Whoever changed it meanwhile has rewritten it for us.
            if error.status != HTTPStatus.CONFLICT:
                raise
        count += 1
    return count


def forget_old_authorities(api: Kube, record: Record) -> None:
    """API servers only ever add to this ConfigMap, from which aggregated APIs take their client CAs."""
    bundles = {
        "client-ca-file": record.client_bundle(CLIENT),
        "requestheader-client-ca-file": record.client_bundle(FRONT_PROXY),
    }
    api.patch(_AUTHENTICATION, {"data": bundles})


def pods_older_than(api: Kube, moment: int) -> list[str]:
    """Running pods that mount the cluster's CA, and were made before `moment`."""
    found = []
    for pod in api.items("/api/v1/pods", fieldSelector="status.phase=Running"):
        created = calendar.timegm(time.strptime(pod["metadata"]["creationTimestamp"], "%Y-%m-%dT%H:%M:%SZ"))
        if (
            created < moment
            and "kube-root-ca.crt" in str(pod["spec"].get("volumes"))
            and "deletionTimestamp" not in pod["metadata"]
        ):
            found.append(_label(pod))
    return found
