"""These parsers for the table of variables keep the contract of those in values.py."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Callable
from typing import Any

from .. import ips, layout, values
from ..revocation import marks

# As keel_containerd_version, this word asks for the distribution's containerd and runc.
PACKAGE = "package"
# This repeats the record's ROTATED_BY_DEFAULT, since the record takes its defaults from the table.
ROTATION_PARTS = ("server", "client", "front_proxy", "etcd", "service_account")
ADOPTION_PHASES = ("inspect", "record", "servers", "nodes", "finish")
_MAX_PEM = 1 << 20
_MOST_RANGES = 100


def at_least(lowest: str) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        found = values.version(value)
        if values.version_key(found) < values.version_key(lowest):
            raise ValueError(f"is {found}, which is too old. Use {lowest} or later.")
        return found

    return parse


def containerd_version(value: Any) -> str:
    if isinstance(value, str) and value.strip().lower() == PACKAGE:
        return PACKAGE
    try:
        return at_least("1.7.0")(value)
    except ValueError as error:
        raise ValueError(f"{error} For the distribution's containerd, write {PACKAGE}.") from None


def lifetime(value: Any) -> int:
    seconds = values.duration(value)
    if seconds < 120:
        raise ValueError("is too short for certificates to be renewed in time. Use at least 2m.")
    return seconds


def silence(value: Any) -> int:
    seconds = values.duration(value)
    if seconds < 120:
        raise ValueError(f"is {seconds} s, in which a node cannot even restart. Use at least 2m.")
    return seconds


def s3_url(value: Any) -> str:
    """Some stores drop an empty name or a dot from a key when they store it, and not when they list it."""
    scheme, _, path = values.text(value).partition("://")
    names = [name for name in path.split("/") if name not in ("", ".")]
    word = f"{scheme.lower()}://{'/'.join(names)}"
    if not re.fullmatch(r"s3://[A-Za-z0-9][-A-Za-z0-9._]+(/\S+)?", word) or ".." in names:
        raise ValueError("must be s3://BUCKET or s3://BUCKET/FOLDER. Another server than AWS goes in keel_s3_endpoint.")
    return word


def snapshot(value: Any) -> str:
    word = values.text(value)
    if word.lower() in ("latest", "survivor"):
        return word.lower()
    return f"s3://{word[5:]}" if word.lower().startswith("s3://") else word


def namespace(value: Any) -> str:
    word = values.text(value)
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", word):
        raise ValueError(f"is {word[:100]!r}. Name one namespace, in lower case.")
    return word


def port(value: Any) -> int:
    word = values.text(value)
    if not re.fullmatch(r"[1-9][0-9]{0,4}", word) or int(word) >= 1 << 16:
        raise ValueError(f"is {word[:100]!r}. Use a port from 1 to 65535.")
    return int(word)


def _range(value: Any) -> str:
    word = re.sub(r"[][]", "", values.text(value))
    try:
        found = ipaddress.ip_interface("" if "%" in word else word)
    except ValueError:
        raise ValueError(
            f"has {word[:100]!r}, which is no range. Give one such as 192.0.2.0/24, or an address."
        ) from None
    if found.ip != found.network.network_address:
        raise ValueError(f"has {word}. Give {found.network} for the whole network, or {found.ip} for that host alone.")
    return str(found.network)


def ranges(value: Any) -> list[str]:
    found = values.list_of(_range)(value)
    if len(found) > _MOST_RANGES:
        raise ValueError(f"has {len(found)} ranges. Give at most {_MOST_RANGES}, by making them wider.")
    return found


def dns_servers(value: Any) -> list[str]:
    found = values.list_of(values.text)(value)
    return ["none"] if [each.lower() for each in found] == ["none"] else values.list_of(values.address)(found)


def resolver(value: Any) -> str:
    """Takes ADDRESS, ADDRESS:PORT or [ADDRESS]:PORT."""
    word = values.text(value) if isinstance(value, str) else values.address(value)
    if not (found := re.fullmatch(r"(\[.+\]|[^:]+):([^:]*)", word)):
        return values.address(word)
    return f"{ips.bracketed(values.address(found[1]))}:{port(found[2])}"


def stub_zones(value: Any) -> dict[str, list[str]]:
    found = {
        values.dns_name(zone): values.list_of(resolver)(each or []) for zone, each in values.mapping(value).items()
    }
    if empty := [zone for zone, servers in found.items() if not servers]:
        raise ValueError(f"has no name server for {empty[0]}. Give its address.")
    return found


def subject(value: Any) -> str:
    word = values.text(value)
    if word.startswith("system:"):
        raise ValueError(f"has {word}, which is Kubernetes' own. For an administrator, use the group kubekeel:admins.")
    if word.startswith(marks.PREFIXES) or word == layout.SERVER_GROUP:
        raise ValueError(f"has {word}, which is kubekeel's own. For an administrator, use the group kubekeel:admins.")
    if not 0 < len(word.encode()) <= 64:
        raise ValueError("has a name that does not fit a certificate. Use from 1 to 64 bytes.")
    return word


def short_life(value: Any) -> int:
    if not 60 <= (seconds := values.duration(value)) <= 365 * 86400:
        raise ValueError(f"is {seconds} s. Use from 1m to 365d.")
    return seconds


def duration_or_never(value: Any) -> int:
    return 0 if values.text(value).lower() == "never" else values.duration(value)


def rotation_part(value: Any) -> str:
    return values.one_of(*ROTATION_PARTS)(values.text(value).replace("-", "_"))


def pem(value: Any) -> str:
    if not isinstance(value, str) or "-----BEGIN" not in value:
        raise ValueError("holds no PEM block. Give the text itself, as with lookup('file', PATH), not a path.")
    if len(value) > _MAX_PEM:
        raise ValueError("is larger than 1 MiB. Give only the CA's key and its chain.")
    return str(value)
