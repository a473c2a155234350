"""Compares what a cluster uses with what the new API server serves."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ..prose import first_few
from ..values import version_key

_SERIES = re.compile(r"^apiserver_(requested_deprecated_apis|request_total|longrunning_requests)\{(.*)\} (\S+)$", re.M)
_LABEL = re.compile(r'(\w+)="([^"]*)"')
# The garbage collector, the quota controller and the namespace controller do this to whatever is served.
_HOUSEKEEPING = {"LIST", "WATCH", "DELETECOLLECTION"}
# These users are upgraded with the cluster.
_OWN_USERS = re.compile(r"system:(apiserver|kube-controller-manager|kube-scheduler|kube-proxy|node:.*)")
_OWN_AGENTS = ("kube-controller-manager/", "kube-scheduler/")
_PROTOBUF = b"k8s\0"
_SHOWN = 5


@dataclass(frozen=True)
class Kind:
    api_version: str
    kind: str
    plural: str
    is_namespaced: bool = False


@dataclass(frozen=True)
class Requested:
    """One API server has been asked for this resource since its start."""

    server: str
    api_version: str
    plural: str
    removed_in: str = ""
    verbs: tuple[str, ...] = ()
    # Its audit log names these clients, which are not Kubernetes' own.
    clients: tuple[str, ...] = ()
    # Its audit log shows that Kubernetes' own components do more than housekeeping here.
    is_used_inside: bool = False


@dataclass(frozen=True)
class Written:
    """A manifest has this object."""

    api_version: str
    kind: str
    name: str
    # This is NAMESPACE/NAME of a Helm release, or empty for keel_manifests.
    release: str = ""


@dataclass(frozen=True)
class Stored:
    api_version: str
    kind: str
    count: int
    key: str
    is_readable: bool


@dataclass(frozen=True)
class Usage:
    # Both lists leave out custom resources and aggregated APIs. The new one is empty if the binary did not tell.
    served: tuple[Kind, ...] = ()
    served_then: tuple[Kind, ...] = ()
    stored: tuple[Stored, ...] = ()
    releases: tuple[Written, ...] = ()
    # Custom resources and aggregated APIs have these groups.
    other_groups: tuple[str, ...] = ()


@dataclass
class Verdict:
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def _api_version(group: str, version: str) -> str:
    return f"{group}/{version}" if group else version


def requested(server: str, metrics: str) -> list[Requested]:
    """Alpha versions go without being marked as deprecated, so every version that is not stable counts too."""
    removed: dict[tuple[str, str], str] = {}
    verbs: dict[tuple[str, str], set[str]] = {}
    for name, text, _ in _SERIES.findall(metrics):
        labels = dict(_LABEL.findall(text))
        key = (_api_version(labels.get("group", ""), labels.get("version", "")), labels.get("resource", ""))
        if name == "requested_deprecated_apis":
            removed[key] = labels.get("removed_release", "") or removed.get(key, "")
        else:
            # The metric calls the deletion of a collection DELETE, like that of one object.
            is_sweep = labels.get("verb") == "DELETE" and labels.get("scope") != "resource"
            verbs.setdefault(key, set()).add("DELETECOLLECTION" if is_sweep else labels.get("verb", ""))
    keys = sorted(key for key in {*removed, *verbs} if removed.get(key) or re.search(r"\d(alpha|beta)\d+$", key[0]))
    return [Requested(server, *key, removed.get(key, ""), tuple(sorted(verbs.get(key, ())))) for key in keys]


def started(metrics: str) -> float:
    found = re.search(r"^process_start_time_seconds (\S+)$", metrics, re.M)
    return float(found[1]) if found else 0


def client_in(line: bytes, since: str) -> tuple[tuple[str, str], str, str] | None:
    """Returns an audit event's resource, verb and client. Kubernetes' own components are the empty client."""
    try:
        event = json.loads(line)
        target, user, agent = event["objectRef"], event["user"]["username"], event.get("userAgent", "")
        key = (_api_version(target.get("apiGroup", ""), target["apiVersion"]), target["resource"])
        if event["requestReceivedTimestamp"] < since:
            return None
        is_controller = user.startswith("system:serviceaccount:kube-system:") and agent.startswith(_OWN_AGENTS)
        client = f"{user} with {agent.partition(' ')[0] or 'no user agent'} from {event.get('sourceIPs', ['?'])[0]}"
        return key, event["verb"].upper(), "" if is_controller or _OWN_USERS.fullmatch(user) else client[:200]
    except (ValueError, LookupError, TypeError, AttributeError):
        return None


def is_housekeeping(verbs: Collection[str]) -> bool:
    return set(verbs) <= _HOUSEKEEPING


def type_of(value: bytes) -> tuple[str, str] | None:
    """Returns the apiVersion and kind of a value in etcd, unless it is encrypted or no object."""
    try:
        if not value.startswith(_PROTOBUF):
            document = json.loads(value)
            return str(document["apiVersion"]), str(document["kind"])
        # The envelope begins with a message of two strings. Each has a byte for its tag, and one for its length.
        rest = value[len(_PROTOBUF) + 2 :]
        version, rest = rest[2 : 2 + rest[1]], rest[2 + rest[1] :]
        return version.decode(), rest[2 : 2 + rest[1]].decode()
    except (ValueError, LookupError, TypeError):
        return None


def _some(words: Iterable[str]) -> str:
    return first_few(sorted(set(words)), _SHOWN)


def _versions(kinds: Sequence[Kind], api_version: str, name: str) -> list[str]:
    group = group_of(api_version)
    return [
        each.api_version for each in kinds if group_of(each.api_version) == group and name in (each.kind, each.plural)
    ]


def _instead(usage: Usage, api_version: str, name: str) -> str:
    then, now = _versions(usage.served_then, api_version, name), _versions(usage.served, api_version, name)
    both = [each for each in then if each in now]
    if both:
        return f"Move to {both[0]}"
    return f"Do without it until the upgrade brings {then[0]}" if then else "Do without it"


def _requests(usage: Usage, requests: Sequence[Requested], target: str, verdict: Verdict) -> None:
    for version, plural in sorted({(each.api_version, each.plural) for each in requests}):
        rows = [each for each in requests if (each.api_version, each.plural) == (version, plural)]
        if usage.served_then:
            is_gone = version not in _versions(usage.served_then, version, plural)
        else:
            is_gone = any(
                each.removed_in and version_key(each.removed_in)[:2] <= version_key(target)[:2] for each in rows
            )
        if not is_gone or version not in _versions(usage.served, version, plural):
            continue
        clients, verbs = [one for each in rows for one in each.clients], {one for each in rows for one in each.verbs}
        servers = _some(each.server for each in rows)
        gone = f"Kubernetes {target} no longer serves {plural} in {version}"
        # The control plane watches what it lists, and only in the preferred version.
        is_swept = (
            is_housekeeping(verbs) and verbs != {"LIST"} and version == _versions(usage.served, version, plural)[0]
        )
        is_own = is_swept or any(each.is_used_inside for each in rows)
        if is_own and not clients:
            verdict.warnings.append(
                f"{gone}. The requests for it on {servers} look like the control plane's own, so they stop nothing. "
                "A client that only lists and watches, and that no audit log names, looks the same."
            )
            continue
        who = _some(clients) or f"a client that no audit log names ({_some(verbs)})"
        verdict.problems.append(
            f"{gone}, which was requested on {servers} by {who}. {_instead(usage, version, plural)}. An API server "
            "remembers a request until it restarts, so then run `systemctl restart kubekeel-apiserver` there, "
            "on one host at a time."
        )


def _stored(usage: Usage, target: str) -> Iterator[str]:
    for each in usage.stored:
        now, then = (_versions(kinds, each.api_version, each.kind) for kinds in (usage.served, usage.served_then))
        # What the cluster does not serve today is out of reach already.
        if each.is_readable or not now:
            continue
        held = f"etcd holds {each.count} {each.kind} in {each.api_version}, such as {each.key}"
        name = f"{each.kind.lower()}.{group_of(each.api_version)}"
        if then:
            yield (
                f"{held}, which Kubernetes {target} cannot read. Store them anew with `kubectl get {name} -A -o json "
                "| kubectl replace -f -`. If they keep that version, save and delete them, and create them afterwards."
            )
        else:
            yield (
                f"{held}, and Kubernetes {target} does not serve that kind with these settings. "
                f"Save them, and run `kubectl delete {name} -A --all`."
            )


def _written(usage: Usage, objects: Sequence[Written], target: str) -> Iterator[str]:
    built_in = {group_of(each.api_version) for each in (*usage.served, *usage.served_then)}
    kept = {(each.api_version, each.kind) for each in usage.served_then}
    gone: dict[tuple[str, str, str], list[str]] = {}
    for each in objects:
        group = group_of(each.api_version)
        # The group of a custom resource has a dot.
        is_built_in = group not in usage.other_groups and (group in built_in or "." not in group)
        if is_built_in and (each.api_version, each.kind) not in kept:
            gone.setdefault((each.release, each.api_version, each.kind), []).append(each.name)
    for (release, version, kind), names in sorted(gone.items()):
        found = f"has the {kind} {_some(names)} in {version}, which Kubernetes {target} does not serve"
        if not release:
            yield f"keel_manifests {found}. {_instead(usage, version, kind)}."
        elif version in _versions(usage.served, version, kind):
            yield (
                f"The Helm release {release} {found}, so Helm could no longer upgrade it. "
                f"{_instead(usage, version, kind)} by upgrading the release, or uninstall it."
            )
        else:
            yield (
                f"The Helm release {release} {found}, nor does the cluster today. "
                "Rewrite its stored manifest with Helm's plugin mapkubeapis, or delete the release's Secrets."
            )


def judge(usage: Usage, requests: Sequence[Requested], manifests: Sequence[Written], target: str) -> Verdict:
    verdict = Verdict()
    _requests(usage, requests, target, verdict)
    if usage.served_then:
        verdict.problems += [*_stored(usage, target), *_written(usage, [*manifests, *usage.releases], target)]
    return verdict
