"""The administrator's kubeconfig, as the controller holds it."""

from __future__ import annotations

import base64
import contextlib
import json
from typing import Any

import yaml

from ..module_utils._core.model.record import Key
from ..module_utils._core.model.settings import YEAR
from ..module_utils._core.pki import kubeconfig, leaves, pki


def sole_user(content: str) -> dict[str, Any]:
    """The user of a kubeconfig that has one user, with a certificate; else nothing."""
    with contextlib.suppress(yaml.YAMLError, TypeError, KeyError, ValueError):
        (user,) = yaml.safe_load(content)["users"]
        certificate = base64.b64decode(user["user"]["client-certificate-data"]).decode()
        return {"name": user["name"], "certificate": certificate, "key": user["user"]["client-key-data"]}
    return {}


def text(document: Any, saved: dict[str, Any]) -> str:
    """What the document leaves empty comes from the user that the controller holds."""
    filled = json.loads(json.dumps(document))
    user = filled["users"][0]["user"]
    user["client-certificate-data"] = user["client-certificate-data"] or kubeconfig.encode(saved["certificate"])
    user["client-key-data"] = user["client-key-data"] or saved["key"]
    return yaml.safe_dump(filled)


def is_current(content: str, access: Any, now: float) -> bool:
    saved, signer = sole_user(content), Key("", public=str(access["client_ca"]))
    # Ansible masks a secret option's text wherever it occurs, and a short passphrase may occur in a certificate.
    with contextlib.suppress(ValueError):
        fits = bool(saved) and pki.fits(saved["certificate"], leaves.ADMIN, signer, now, YEAR)
        return fits and text(access["kubeconfig"], saved) == content
    return False
