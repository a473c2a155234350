from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .. import documents, layout, limits, values
from ..errors import KeelError, refuse_all
from ..model import roles, tokens
from ..rules import ephemeral
from . import variables

MAX_SIZE = 256 * 1024
_SHORT_NAMES = {
    **dict.fromkeys(("url", "urls"), "join_url"),
    **{name: f"node_{name}" for name in ("labels", "taints", "ephemeral")},
}
# Components read these settings as documents, in which a number is not text.
_TYPED = ("kubelet_config", "containerd_config", "audit_policy", "extra_files")


@dataclass(frozen=True)
class JoinFile:
    roles: tuple[str, ...]
    settings: dict[str, Any] = field(repr=False)
    token: str = field(repr=False)


def _name(key: str) -> str:
    name = key.removeprefix(variables.PREFIX)
    return _SHORT_NAMES.get(name, name)


def _document(content: bytes | str) -> dict[str, Any]:
    try:
        limits.require(len(content), 0, MAX_SIZE)
        text = content if isinstance(content, str) else documents.decoded(content)
        # Scalars stay text, so that a token of digits or a label "no" is read as typed.
        document = documents.load(text, max_size=MAX_SIZE, as_text=True)
        if not isinstance(document, dict):
            raise KeelError("It must be a mapping with urls and token.")
        typed = documents.load(text, max_size=MAX_SIZE) if any(_name(key) in _TYPED for key in document) else {}
    except ValueError as error:
        raise KeelError(f"It {error}") from None
    found: dict[str, Any] = {}
    for key, item in document.items():
        if _name(key) in found:
            raise KeelError(f"It gives {_name(key)} under two names. Keep one.")
        if item is not None:
            found[_name(key)] = typed[key] if _name(key) in _TYPED else item
    return found


def parse(content: bytes | str) -> JoinFile:
    try:
        document = _document(content)
        if values.text(document.pop("format", "1")) != "1":
            raise KeelError("Its format is newer than this host's kubekeel reads. Run prepare from a newer release.")
        if not document.get("token"):
            raise KeelError("It has no token. Add the one that the playbook join_token writes.")
        token = tokens.parse(str(document.pop("token")))
        words = values.list_of(values.one_of("server", "agent", *roles.ALL))(document.pop("role", "agent"))
        settings = variables.normalise(document, private=True)
        refuse_all([*variables.unreadable_files(settings), *ephemeral.problems(roles.expand(words), settings)])
        if not settings.get("join_url") or not words:
            raise KeelError("It needs urls, the address of at least one server, and a role that is not empty.")
    except ValueError as error:
        raise KeelError(f"{layout.JOIN_FILE} cannot be used. Its role or format {error}") from None
    except KeelError as error:
        raise KeelError(f"{layout.JOIN_FILE} cannot be used. {error}") from None
    return JoinFile(roles.expand(words), settings, token.text())
