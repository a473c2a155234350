"""Apply the operator's objects, in their order."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from ..._core.errors import KeelError, UnreachableError
from ..._core.outcome import Change
from ..._host.linux import commands
from ..._host.remote.kube import Object
from ..._host.remote.kube_apply import Applier, UnknownKindError

# A new CustomResourceDefinition is served within moments. A webhook's pod must first be pulled and started.
_KIND_SECONDS, _WEBHOOK_SECONDS = 20, 180


def identity(document: Object) -> tuple[str, str, str]:
    return document["kind"], document["metadata"].get("namespace") or "", document["metadata"]["name"]


def label(document: Object) -> str:
    kind, namespace, name = identity(document)
    return f"{kind} {namespace}/{name}" if namespace else f"{kind} {name}"


def _apply(applier: Applier, document: Object, *, dry_run: bool) -> bool:
    try:
        return commands.retry(
            lambda: applier.apply(document, dry_run=dry_run), UnknownKindError, 0 if dry_run else _KIND_SECONDS
        )
    except UnknownKindError:
        if dry_run:
            # An earlier object may be what defines it.
            return True
        raise


def run(applier: Applier, documents: Sequence[Object], *, dry_run: bool) -> list[Change]:
    changes = []
    for document in documents:
        attempt = functools.partial(_apply, applier, document, dry_run=dry_run)
        try:
            if commands.retry(attempt, UnreachableError, _WEBHOOK_SECONDS, pause=1):
                changes.append(Change("apply", label(document)))
        except KeelError as error:
            quoting = document["kind"] == "Secret" and not isinstance(error, UnknownKindError)
            cause = "the API server refused it, in words that may quote it" if quoting else error
            raise KeelError(
                f"The {label(document)} of keel_manifests was not applied: {cause}. Those before it were. "
                "Correct it, or put what it needs before it, and run again."
            ) from None
    return changes
