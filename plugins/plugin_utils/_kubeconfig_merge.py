"""Bring our part of a kubeconfig up to date, and leave the rest as its owner has made it."""

from __future__ import annotations

import base64
import contextlib
import copy
from typing import Any

from cryptography import x509

from ..module_utils._core.pki import leaves, pki

Config = dict[str, Any]
Entry = dict[str, Any]

SECTIONS = {"clusters": "cluster", "contexts": "context", "users": "user"}
CERTIFICATE, KEY, AUTHORITY = "client-certificate-data", "client-key-data", "certificate-authority-data"
# kubectl keeps a cluster's extensions. Ours has the name and address that we wrote, to tell an edit from a move.
_EXTENSION = "kubekeel"


def pem(fields: Entry, name: str) -> str:
    with contextlib.suppress(ValueError, TypeError):
        return base64.b64decode(fields.get(name, "")).decode()
    return ""


def _certificates(fields: Entry, name: str) -> list[x509.Certificate]:
    with contextlib.suppress(ValueError):
        return pki.certificates(pem(fields, name))
    return []


def _authorities(entry: Entry) -> frozenset[x509.Certificate]:
    return frozenset(_certificates(entry["cluster"], AUTHORITY))


def common_name(user: Entry) -> str:
    subjects = (each.subject for each in _certificates(user["user"], CERTIFICATE)[:1])
    return next(
        (str(name.value) for each in subjects for name in each.get_attributes_for_oid(x509.OID_COMMON_NAME)), ""
    )


def is_administrator(user: Entry) -> bool:
    """Matches the administrator of any kubekeel cluster."""
    return any(pki.is_of(each, leaves.ADMIN) for each in _certificates(user["user"], CERTIFICATE)[:1])


def _note(entry: Entry) -> dict[str, Any]:
    found = (each.get("extension") for each in entry["cluster"].get("extensions") or () if each["name"] == _EXTENSION)
    return next((each for each in found if isinstance(each, dict)), {})


def _named(entries: list[Entry], name: object) -> Entry:
    return next((each for each in entries if each["name"] == name), {})


def _free_name(entries: list[Entry], name: str) -> str:
    return _free_name(entries, f"{name}-kubekeel") if _named(entries, name) else name


class Merge:
    """`wanted` is the kubeconfig as we would write it into an empty file."""

    def __init__(self, held: Config, wanted: Config, cluster_name: str) -> None:
        self._wanted, self._cluster_name = wanted, cluster_name
        self._config = copy.deepcopy(held)
        self._clusters, self._contexts, self._users = (self._config.setdefault(each, []) for each in SECTIONS)
        self._ours = self._our_clusters()
        self.users = self._our_users()
        # This is true if a replaced credential or CA may be another cluster's.
        self.displaces = False
        self.warnings: list[str] = []

    def _paired(self, user: Entry) -> set[object]:
        contexts = (each["context"] for each in self._contexts)
        return {each.get("cluster") for each in contexts if each.get("user") == user.get("name")}

    def _our_clusters(self) -> list[Entry]:
        """Returns the entries that we wrote, under any name, and their owner's copies of them."""
        names = [each["name"] for each in self._wanted["clusters"]]
        candidates = [each for each in self._clusters if _note(each).get("cluster") in (None, self._cluster_name)]
        written = [each for each in candidates if _note(each) or each["name"] in names]
        current = _authorities(self._wanted["clusters"][0])
        # An entry that only has our name may be that of another cluster, whose CA then says nothing about the rest.
        bundles = {current, *(_authorities(each) for each in written if _note(each) or _authorities(each) & current)}
        paired = self._paired(self._wanted["users"][0])
        # One shared certificate is not enough alone: it may be the root of all of an organisation's clusters.
        return [
            each
            for each in candidates
            if each in written
            or _authorities(each) in bundles - {frozenset()}
            or (each["name"] in paired and _authorities(each) & current)
        ]

    def _our_users(self) -> list[Entry]:
        wanted, ours = self._wanted["users"][0], {each["name"] for each in self._ours}
        holder = common_name(wanted)
        renamed = [
            each
            for each in self._users
            if each["name"] != wanted["name"] and common_name(each) == holder and set() < self._paired(each) <= ours
        ]
        return [*filter(None, [_named(self._users, wanted["name"])]), *renamed]

    def _entry_for(self, wanted: Entry) -> Entry:
        unnoted = [each for each in self._ours if not _note(each)]
        found = (
            *(each for each in self._ours if _note(each).get("name") == wanted["name"]),
            *(each for each in unnoted if each["name"] == wanted["name"]),
            *(each for each in unnoted if each["cluster"].get("server") == wanted["cluster"]["server"]),
        )
        return next(iter(found), {})

    def _update_address(self, entry: Entry, wanted: Entry) -> None:
        fields, server, note = entry["cluster"], wanted["cluster"]["server"], _note(entry)
        is_foreign = bool(_authorities(entry)) and not _authorities(entry) & _authorities(wanted)
        if fields.get("server") in (None, note.get("server")) or (is_foreign and not note):
            fields["server"] = server
        elif server not in (fields["server"], note.get("server")):
            self.warnings.append(
                f"Its cluster {entry['name']} keeps the address {fields['server']}, though ours is {server}. "
                f"To change that: kubectl config set-cluster {entry['name']} --server={server}"
            )
        others = [each for each in fields.get("extensions") or () if each["name"] != _EXTENSION]
        noted = {"cluster": self._cluster_name, "name": wanted["name"], "server": server}
        if noted != note:
            fields["extensions"] = [*others, {"name": _EXTENSION, "extension": noted}]

    def _update_authorities(self) -> None:
        wanted = self._wanted["clusters"][0]
        # An entry without the field has its owner's CA file, or none, and kubectl refuses both together.
        for entry in (each for each in self._ours if AUTHORITY in each["cluster"]):
            self.displaces |= not _authorities(entry) & _authorities(wanted)
            entry["cluster"][AUTHORITY] = wanted["cluster"][AUTHORITY]

    def _update_users(self) -> None:
        wanted = self._wanted["users"][0]
        if not self.users:
            self.users = [{"name": wanted["name"], "user": {}}]
            self._users.insert(0, self.users[0])
        for each in self.users:
            is_ours = common_name(each) == common_name(wanted)
            self.displaces |= bool(each["user"]) and not is_ours
            each["user"] = {**(each["user"] if is_ours else {}), **wanted["user"]}

    def _is_untouched(self, context: Entry) -> bool:
        """Tells if the context and its cluster's address are as we wrote them."""
        cluster = _named(self._ours, context["context"].get("cluster"))
        note = _note(cluster) if cluster else {}
        written = {"name": note.get("name"), "context": {"cluster": note.get("name"), "user": self.users[0]["name"]}}
        return context == written and cluster["cluster"].get("server") == note.get("server")

    def _context_for(self, cluster: Entry) -> Entry:
        names = [each["name"] for each in self.users]
        fitting = (each for each in self._contexts if each["context"].get("cluster") == cluster["name"])
        return next((each for each in fitting if each["context"].get("user") in names), {})

    def _add_context(self, cluster: Entry, place: int) -> None:
        if not self._context_for(cluster):
            fields = {"cluster": cluster["name"], "user": self.users[0]["name"]}
            self._contexts.insert(place, {"name": _free_name(self._contexts, cluster["name"]), "context": fields})

    def _update_clusters(self) -> dict[str, Entry]:
        """Returns each wanted cluster's entry, by our name for it."""
        found = {}
        for place, wanted in enumerate(self._wanted["clusters"]):
            if not (entry := self._entry_for(wanted)):
                entry = {**copy.deepcopy(wanted), "name": _free_name(self._clusters, wanted["name"])}
                self._clusters.insert(place, entry)
                self._ours.append(entry)
                self._add_context(entry, place)
            self._update_address(entry, wanted)
            found[wanted["name"]] = entry
        return found

    def _drop_departed(self, entries: dict[str, Entry], default: Entry) -> None:
        """The entry of a server that has left goes. A context that its owner has changed moves to one that works."""
        for entry in list(self._ours):
            note = _note(entry)
            if note.get("name") not in (None, *entries) and note.get("server") == entry["cluster"].get("server"):
                for context in [each for each in self._contexts if each["context"].get("cluster") == entry["name"]]:
                    if self._is_untouched(context):
                        self._contexts.remove(context)
                    context["context"]["cluster"] = default["name"]
                self._clusters.remove(entry)
                self._ours.remove(entry)

    def _is_superseded(self, current: Entry, entries: dict[str, Entry], is_new: bool) -> bool:
        """Tells if the current context leads nowhere, or is only our earlier choice."""
        if not current:
            return True
        user = _named(self._users, current["context"].get("user"))
        cluster = _named(self._clusters, current["context"].get("cluster"))
        if user and cluster and user not in self.users:
            addresses = [each["cluster"]["server"] for each in self._wanted["clusters"]]
            is_here = cluster in self._ours or cluster["cluster"].get("server") in addresses
            # The file was that of a cluster which this one replaces, or has kubeadm's certificate for this one.
            return (is_new or is_here) if is_administrator(user) else (is_new and is_here and bool(common_name(user)))
        # The server names the first API server that is ready, so those before it are not.
        down = list(entries)[: list(entries).index(self._wanted["current-context"])]
        return current["name"] in down and self._is_untouched(current)

    def result(self) -> tuple[Config, str]:
        """Returns the kubeconfig, and a context for our cluster if the current one leads elsewhere."""
        is_new = not self.users
        self._update_users()
        entries = self._update_clusters()
        self._update_authorities()
        default = entries[self._wanted["current-context"]]
        self._drop_departed(entries, default)
        if not any(map(self._context_for, self._ours)):
            self._add_context(default, 0)
        ours = next(filter(None, map(self._context_for, (default, *self._ours))))
        if self._is_superseded(_named(self._contexts, self._config.get("current-context")), entries, is_new):
            self._config["current-context"] = ours["name"]
        current = _named(self._contexts, self._config["current-context"])
        leads_here = _named(self._ours, current["context"].get("cluster"))
        return {"apiVersion": "v1", "kind": "Config", **self._config}, "" if leads_here else ours["name"]
