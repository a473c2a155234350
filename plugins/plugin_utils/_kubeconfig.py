from __future__ import annotations

import contextlib
import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ..module_utils._core import documents, limits
from ..module_utils._core.model.record import Key
from ..module_utils._core.model.settings import YEAR
from ..module_utils._core.pki import kubeconfig, leaves, pki
from ..module_utils._core.revocation import credential
from . import _secret_files
from ._kubeconfig_merge import CERTIFICATE, KEY, SECTIONS, Config, Entry, Merge, common_name, is_administrator, pem


@dataclass(frozen=True)
class Update:
    path: Path
    # The text is None if the file is up to date.
    text: str | None
    # This is true if the new text drops something that is not ours to lose.
    keep_old: bool
    # This is set if the current context leads to another cluster.
    context: str
    warnings: list[str]


def _entries(listed: Any, field: str) -> list[Entry]:
    """Raises ValueError unless each entry has a name and a mapping."""
    if not isinstance(listed or [], list) or not all(isinstance(each, dict) for each in listed or []):
        raise ValueError
    found = [{**each, field: each.get(field) or {}} for each in listed or []]
    if not all(isinstance(each.get("name"), str) and isinstance(each[field], dict) for each in found):
        raise ValueError
    return found


def _read(path: Path) -> Config | None:
    """Returns None if the file is no kubeconfig."""
    data = _secret_files.read_bytes(path)
    with contextlib.suppress(ValueError):
        found = documents.load(documents.decoded(data)) or {}
        if isinstance(found, dict) and (not found or found.keys() & SECTIONS.keys()):
            config = {**found, **{section: _entries(found.get(section), field) for section, field in SECTIONS.items()}}
            for each in config["clusters"]:
                _entries(each["cluster"].get("extensions"), "extension")
            return config
    return None


def _cluster_name(document: Config, person: str) -> str:
    name: str = document["users"][0]["name"]
    return name.removeprefix(f"{person}@") if person else name.removesuffix("-admin")


def _is_persons(user: Entry) -> bool:
    return bool(common_name(user)) and user["name"].rpartition("@")[0] == common_name(user)


def _place(asked: Path, holder: str, fits: Callable[[Config], bool]) -> Path:
    """A person's file is handed on, so it neither gets nor gives way to the credentials of anyone else."""
    stem = f"{asked.stem}-{quote(holder, safe='@')}"
    beside = (asked.with_name(f"{stem}{f'-{n}' if n > 1 else ''}{asked.suffix}") for n in itertools.count(1))
    paths = itertools.chain([asked], beside)
    return next(each for each in paths if not (held := _read(each)) or not held["users"] or fits(held))


def _administrators_place(asked: Path) -> Path:
    return _place(asked, "admin", lambda held: not all(map(_is_persons, held["users"])))


def administrators(asked: Path) -> dict[str, str]:
    """Maps each kubekeel administrator's certificate in the file to its encoded key."""
    users = filter(is_administrator, (_read(_administrators_place(asked)) or {}).get("users", ()))
    pairs = ((pki.certificates(pem(each["user"], CERTIFICATE))[0], each["user"]) for each in users)
    found = {pki.certificate_pem(certificate): user for certificate, user in pairs}
    return {text: user[KEY] for text, user in found.items() if pki.is_pair(text, pem(user, KEY))}


def if_current(asked: Path, access: Any, now: float) -> Update | None:
    """Returns None unless `access` shows that the administrator's file needs no change."""
    signer, document = Key("", public=str(access["client_ca"])), _plain(access["kubeconfig"])
    # Ansible masks a secret option's text wherever it occurs, and a short passphrase may occur in a certificate.
    with contextlib.suppress(ValueError):
        for certificate in administrators(asked):
            works = credential.id_of(pki.certificates(certificate)[0]) in access.get("administrators", ())
            if works and pki.fits(certificate, leaves.ADMIN, signer, now, YEAR):
                document["users"][0]["user"][CERTIFICATE] = kubeconfig.encode(certificate)
                return found if (found := update(asked, document)).text is None else None
    return None


def _plain(document: Any) -> Config:
    """Strips Ansible's own types, which YAML cannot write."""
    return dict(json.loads(json.dumps(document)))


def update(asked: Path, document: Any, person: str = "") -> Update:
    """`document` is what a server has made. It has no key if its certificate is one that the file holds."""
    wanted = _plain(document)
    name, user = _cluster_name(wanted, person), wanted["users"][0]["user"]
    if person:
        path = _place(asked, person, lambda held: bool(Merge(held, wanted, name).users))
    else:
        path, user[KEY] = _administrators_place(asked), user[KEY] or administrators(asked)[pem(user, CERTIFICATE)]
    held = _read(path)
    merge = Merge(held or {}, wanted, name)
    config, context = merge.result()
    warnings = [f"{path}: {each}" for each in merge.warnings]
    if path != asked:
        warnings.append(f"{asked} holds someone else's credentials, and stays as it is. This kubeconfig is {path}.")
    text = None if config == held else documents.dump(config)
    return Update(path, text, held is None or merge.displaces, context, warnings)


def _regular_file(path: Path) -> Path:
    if not path.is_file():
        raise ValueError(f"there is no file {path} on the controller")
    if path.stat().st_size > limits.MAX_SIZE:
        raise ValueError(f"{path} is too large for a kubeconfig")
    return path


def certificates_in(path: Path) -> str:
    """Returns each user's certificate, and no key. Raises ValueError if there is none."""
    data = _secret_files.read_bytes(_regular_file(path))
    try:
        documents.load(documents.decoded(data))
    except ValueError as error:
        raise ValueError(f"{path} is no kubeconfig: it {str(error).rstrip('.')}") from None
    config = _read(path)
    if config is None or not config["users"]:
        raise ValueError(f"{path} is no kubeconfig, or has no user")
    found = []
    for user in (each["user"] for each in config["users"]):
        text = pem(user, CERTIFICATE)
        if not text and (named := user.get("client-certificate")):
            text = _secret_files.read(_regular_file(path.parent / str(named)))
        with contextlib.suppress(ValueError):
            found += pki.certificates(text)[:1]
    if not found:
        raise ValueError(f"{path} has no client certificate, and a token ends only where it was issued")
    return "".join(map(pki.certificate_pem, found))
