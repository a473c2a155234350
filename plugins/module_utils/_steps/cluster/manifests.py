from __future__ import annotations

import contextlib
import functools
import hashlib
import json
from collections.abc import Sequence

from ..._core.errors import KeelError, UnreachableError
from ..._core.outcome import Change
from ..._core.rules import applying
from ..._host.host import Host
from ..._host.remote import kube
from ..._host.remote.kube import Object
from ..._host.remote.kube_apply import Applier, Trial, UnknownKindError
from ..executor import Action, Report, Step, retrying

# A webhook's pod must first be pulled and started.
SECONDS = 180
# A new CustomResourceDefinition is served within moments.
_KIND_SECONDS = 20
# This keeps the digests of applied objects that a controller will delete, so that a Job does not run at every `site`.
_EXPIRING = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "kubekeel-jobs", "namespace": "kube-system"}}


def identity(document: Object) -> tuple[str, str, str]:
    return document["kind"], document["metadata"].get("namespace") or "", document["metadata"]["name"]


def label(document: Object) -> str:
    kind, namespace, name = identity(document)
    return f"{kind} {namespace}/{name}" if namespace else f"{kind} {name}"


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def _trial(applier: Applier, document: Object) -> Trial:
    trial = applier.trial(document)
    rest = applying.without_placeholders(document, trial.before) if trial.editors else document
    return trial if rest == document else applier.trial(rest)


def _act(applier: Applier, trial: Trial, source: str, *, is_shown: bool = False) -> Step:
    if not trial.differs:
        return
    texts = ["".join((each or {}).get("data", {}).values()) if is_shown else "" for each in (trial.before, trial.after)]
    yield Action(lambda: applier.apply(trial.document), [Change("apply", label(trial.document), *texts)])
    if trial.editors:
        taken = f"{', '.join(trial.editors)} has edited the {label(trial.document)}, and this run takes that back."
        yield Report(warnings=[f"{taken} To keep such an edit, make it in {source}."])


def apply(applier: Applier, document: Object) -> Step:
    """The diff is shown, since none of our objects holds a secret."""
    yield from _act(applier, applier.trial(document), "the inventory, or in keel_manifests", is_shown=True)


class Objects:
    def __init__(self, host: Host, theirs: Sequence[Object], *, skips_theirs: bool = False) -> None:
        self._host, self._applier = host, Applier(host.kube)
        # A skipped manifest may have taken the place of an object of ours, and must not lose it.
        self._spared, theirs = (set(map(identity, theirs)), ()) if skips_theirs else (set(), theirs)
        self._theirs = {identity(each): each for each in theirs}
        self._unapplied = [applying.cleaned(each) for each in theirs]

    def replacing(self, ours: Sequence[Object]) -> list[Object]:
        return [self._theirs[identity(each)] for each in ours if identity(each) in self._theirs]

    def apply(self, ours: Sequence[Object], *, anyway: bool = False) -> Step:
        """An object among the operator's takes the place of ours, unless that is needed for a moment `anyway`."""
        for document in ours:
            if identity(document) in self._spared and self._host.kube.get(kube.path_of(document)):
                continue
            if anyway or identity(document) not in self._theirs:
                attempt = functools.partial(apply, self._applier, document)
                yield from retrying(self._host.clock, attempt, (UnreachableError, UnknownKindError), SECONDS, 0.5)

    def _apply_theirs(self, document: Object) -> Step:
        trial = _trial(self._applier, document)
        if not applying.expires(document):
            yield from _act(self._applier, trial, "its manifest")
            return
        noted = (self._host.kube.get(kube.path_of(_EXPIRING)) or {}).get("data", {})
        note = {_digest(identity(document)): _digest(document)}
        is_noted = note.items() <= noted.items()
        if trial.before or not is_noted:
            yield from _act(self._applier, trial, "its manifest")
        if not is_noted:
            yield Action(lambda: self._applier.apply({**_EXPIRING, "data": {**noted, **note}}))

    def offer_theirs(self) -> Step:
        """Applies what the API takes now, since an object may mend a webhook, or be needed by a chart."""
        for document in list(self._unapplied):
            with contextlib.suppress(KeelError):
                yield from self._apply_theirs(document)
                self._unapplied.remove(document)

    def apply_theirs(self) -> Step:
        clock = self._host.clock
        for document in self._unapplied:
            attempt = functools.partial(self._apply_theirs, document)
            once_served = functools.partial(retrying, clock, attempt, UnknownKindError, _KIND_SECONDS)
            try:
                yield from retrying(clock, once_served, UnreachableError, SECONDS, pause=1)
            except KeelError as error:
                quoting = document["kind"] == "Secret" and not isinstance(error, UnknownKindError)
                cause = "the API server refused it, in words that may quote it" if quoting else error
                raise KeelError(
                    f"The {label(document)} of keel_manifests was not applied: {cause}. Those before it were. "
                    "Correct it, or put what it needs before it, and run again."
                ) from None
