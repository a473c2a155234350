"""A server-side apply refuses some of what `kubectl apply` takes, and controllers change applied objects."""

from __future__ import annotations

from typing import Any

Object = dict[str, Any]

# `kubectl get` prints these fields.
_SET_BY_THE_SERVER = ("creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid")
# "Cg==" is a line break in base64, which manifests have where a CA is to be injected.
_PLACEHOLDERS: tuple[Any, ...] = (None, "", [], {}, "Cg==")


def _with_last_variables(value: Any) -> Any:
    """A container may set a variable twice, and gets the last value."""
    if isinstance(value, list):
        return [_with_last_variables(each) for each in value]
    if not isinstance(value, dict):
        return value
    found = {key: _with_last_variables(item) for key, item in value.items()}
    variables = found.get("env")
    if "image" in found and isinstance(variables, list) and all(isinstance(each, dict) for each in variables):
        found["env"] = list({str(each.get("name")): each for each in variables}.values())
    return found


def cleaned(document: Object) -> Object:
    metadata = {
        key: value for key, value in document["metadata"].items() if key not in _SET_BY_THE_SERVER and value is not None
    }
    return {**_with_last_variables(document), "metadata": metadata}


def without_placeholders(wanted: Any, live: Any) -> Any:
    """Leaves out the empty fields that have since been filled."""
    if isinstance(wanted, dict) and isinstance(live, dict):
        return {
            key: without_placeholders(value, live.get(key))
            for key, value in wanted.items()
            if value not in _PLACEHOLDERS or live.get(key) in _PLACEHOLDERS
        }
    if isinstance(wanted, list) and isinstance(live, list):
        named = {str(each.get("name")): each for each in live if isinstance(each, dict)}
        return [
            without_placeholders(each, named.get(str(each.get("name")))) if isinstance(each, dict) else each
            for each in wanted
        ]
    return wanted


def expires(document: Object) -> bool:
    """A controller deletes some objects once they have served their purpose."""
    spec = document.get("spec")
    if isinstance(spec, dict) and {"ttlSecondsAfterFinished", "ttlStrategy"} & set(spec):
        return True
    is_token = document.get("type") == "bootstrap.kubernetes.io/token"
    return is_token or document["kind"] in ("CertificateSigningRequest", "Event")
