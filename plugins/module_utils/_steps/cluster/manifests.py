"""Apply the operator's objects, in their order."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from ..._core.errors import KeelError, UnreachableError
from ..._host.clock import Clock
from ..._host.remote.kube import Object
from ..._host.remote.kube_apply import Applier, UnknownKindError
from ..executor import Step, change, retrying

# A new CustomResourceDefinition is served within moments. A webhook's pod must first be pulled and started.
_KIND_SECONDS, _WEBHOOK_SECONDS = 20, 180


def identity(document: Object) -> tuple[str, str, str]:
    return document["kind"], document["metadata"].get("namespace") or "", document["metadata"]["name"]


def label(document: Object) -> str:
    kind, namespace, name = identity(document)
    return f"{kind} {namespace}/{name}" if namespace else f"{kind} {name}"


def apply(applier: Applier, document: Object) -> Step:
    if applier.differs(document):
        yield change("apply", label(document), applier.apply, document)


def run(clock: Clock, applier: Applier, documents: Sequence[Object]) -> Step:
    for document in documents:
        attempt = functools.partial(apply, applier, document)
        once_served = functools.partial(retrying, clock, attempt, UnknownKindError, _KIND_SECONDS)
        try:
            yield from retrying(clock, once_served, UnreachableError, _WEBHOOK_SECONDS, pause=1)
        except KeelError as error:
            quoting = document["kind"] == "Secret" and not isinstance(error, UnknownKindError)
            cause = "the API server refused it, in words that may quote it" if quoting else error
            raise KeelError(
                f"The {label(document)} of keel_manifests was not applied: {cause}. Those before it were. "
                "Correct it, or put what it needs before it, and run again."
            ) from None
