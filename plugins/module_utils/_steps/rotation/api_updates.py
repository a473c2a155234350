from __future__ import annotations

import base64
import calendar
import time

from ..._core.errors import KeelError, UnreachableError
from ..._core.model import tokens
from ..._core.model.record import CLIENT, FRONT_PROXY, SERVICE_ACCOUNT, Record
from ..._core.rules.membership import NotYetError
from ..._host.remote import kube
from ..._host.remote.kube import Kube, Object, RejectedError
from ..executor import Report, Step, change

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


class _FixedTokenError(KeelError):
    """The Secret is immutable, or its namespace is gone."""


def _clear_token(api: Kube, secret: Object) -> None:
    if secret.get("immutable") or api.patch(_path(secret), {"data": {"token": None}}) is None:
        raise _FixedTokenError


def reissue_tokens(api: Kube, record: Record, reissued: list[str]) -> Step:
    """Clears the tokens that the outgoing key has signed, and the controller manager fills them in again.

    `reissued` collects their names over all attempts.
    """
    outgoing, refusals = record.outgoing(SERVICE_ACCOUNT), []
    for secret in _token_secrets(api):
        if tokens.signing_key_id(base64.b64decode(secret.get("data", {}).get("token", ""))) not in outgoing:
            continue
        name = _label(secret)
        try:
            yield change("reissue", f"the token in the Secret {name}", _clear_token, api, secret)
            yield Report(warnings=[f"The token in the Secret {name} was reissued. Replace any copy of it."])
            reissued.append(name)
        except _FixedTokenError:
            warning = f"The Secret {name} is immutable, or its namespace is gone, and its token ends. Create it anew."
            yield Report(warnings=[warning])
        except (RejectedError, UnreachableError) as error:
            refusals.append(f"\n- {name}: {error}")
    if refusals:
        raise NotYetError(
            f"The rotation {record.rotation.id} is held in phase {record.rotation.phase}, because {len(refusals)} "
            "token Secret(s) cannot be reissued. Allow an update of them, or delete them, and run again:"
            f"{''.join(refusals[:10])}\nReplace any copy of those that were reissued: {', '.join(reissued) or 'none'}."
        )


def forget_old_authorities(api: Kube, record: Record) -> None:
    """API servers only ever add to this ConfigMap, from which aggregated APIs take their client CAs."""
    bundles = {
        "client-ca-file": record.client_bundle(CLIENT),
        "requestheader-client-ca-file": record.client_bundle(FRONT_PROXY),
    }
    api.patch(_AUTHENTICATION, {"data": bundles})


def _mounts_authority(pod: Object) -> bool:
    volumes = pod["spec"].get("volumes") or ()
    projected = (source for each in volumes for source in each.get("projected", {}).get("sources") or ())
    return any(each.get("configMap", {}).get("name") == "kube-root-ca.crt" for each in (*volumes, *projected))


def pods_older_than(api: Kube, moment: int) -> list[str]:
    found = []
    for pod in api.items("/api/v1/pods", fieldSelector="status.phase=Running"):
        created = calendar.timegm(time.strptime(pod["metadata"]["creationTimestamp"], "%Y-%m-%dT%H:%M:%SZ"))
        if created < moment and _mounts_authority(pod) and "deletionTimestamp" not in pod["metadata"]:
            found.append(_label(pod))
    return found
