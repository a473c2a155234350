"""Parses single values, as they arrive from YAML, INI, `-e` and surveys.

Each returns plain data that it accepts again unchanged, or raises ValueError with the rest of a
sentence that starts with the variable's name.
"""

from __future__ import annotations

import ipaddress
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

from . import ips, layout, limits

_DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
_DNS_NAME = re.compile(rf"{_DNS_LABEL}(\.{_DNS_LABEL})*")
_LABEL_WORD = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_LABEL_KEY = rf"({_DNS_NAME.pattern}/)?{_LABEL_WORD}"
_CONTROL = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "y": 365 * 86400}
_LONGEST_DNS_NAME = 253
# X.509 allows a common name of 64 characters.
_LONGEST_NODE_NAME = 64 - len("system:node:")


def _scalar(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, (str, int, float)):
        raise ValueError("must be a single value, not a list or mapping.")
    return str(value)


def text(value: Any) -> str:
    found = _scalar(value).strip()
    if _CONTROL.search(found):
        raise ValueError("holds a line break or another control character. Remove it.")
    return found


def boolean(value: Any) -> bool:
    word = text(value).lower()
    if word in ("true", "yes", "on", "y", "1"):
        return True
    if word in ("false", "no", "off", "n", "0"):
        return False
    raise ValueError(f"is {word!r}. Use true or false.")


def count(value: Any) -> int:
    word = text(value)
    if not re.fullmatch(r"[1-9][0-9]{0,8}", word):
        raise ValueError(f"is {word!r}. Use a whole number from 1 up.")
    return int(word)


def one_of(*choices: str) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        word = text(value).lower()
        if word not in choices:
            raise ValueError(f"is {word!r}. Use one of: {', '.join(choices)}.")
        return word

    return parse


def from_json(value: Any) -> Any:
    """Surveys and `-e NAME=VALUE` can only give a list or a mapping as text."""
    if isinstance(value, str) and (bare := value.removeprefix("\ufeff").lstrip())[:1] in ("[", "{"):
        try:
            return json.loads(bare)
        except RecursionError:
            raise limits.too_deep() from None
        except json.JSONDecodeError:
            return value
    return value


def _items(value: Any) -> list[Any]:
    value = from_json(value)
    if isinstance(value, str):
        return [item for item in re.split(r"[,\r\n]", value) if item.strip()]
    return list(value) if isinstance(value, (list, tuple)) else [value]


def list_of(parse: Callable[[Any], str]) -> Callable[[Any], list[str]]:
    return lambda value: list(dict.fromkeys(parse(item) for item in _items(value)))


def mapping(value: Any) -> dict[str, Any]:
    value = from_json(value)
    if not isinstance(value, Mapping):
        raise ValueError("must be a mapping of names to values.")
    limits.checked(value, max_size=sys.maxsize)
    try:
        copy: dict[str, Any] = json.loads(json.dumps(dict(value)))
    except (TypeError, ValueError):
        raise ValueError("holds a value that JSON cannot, such as a date. Put it in quotes.") from None
    return copy


def merged(base: Mapping[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    """Merges at any depth, and replaces a list whole."""
    found = dict(base)
    for key, value in extra.items():
        both = isinstance(value, dict) and isinstance(base.get(key), dict)
        found[key] = merged(base[key], value) if both else value
    return found


def duration(value: Any) -> int:
    """Returns seconds."""
    word = text(value).lower().replace(" ", "")
    if re.fullmatch(r"[0-9]{1,9}", word):
        return int(word)
    if not re.fullmatch(r"([0-9]{1,6}[smhdy]){1,5}", word):
        raise ValueError(f"is {word!r}. Write a duration such as 90s, 30m, 12h or 365d.")
    seconds = sum(int(number) * _SECONDS[unit] for number, unit in re.findall(r"([0-9]+)([smhdy])", word))
    if seconds > 30 * _SECONDS["y"]:
        raise ValueError(f"is {word!r}. Use at most 30y.")
    return seconds


def version(value: Any) -> str:
    if isinstance(value, (int, float)):
        raise ValueError(f"was read as the number {value}. Give all three parts, in quotes, such as '1.34.3'.")
    word = text(value).removeprefix("v")
    if re.fullmatch(r"([0-9]{1,4}\.){2}[0-9]{1,4}", word):
        return ".".join(str(int(part)) for part in word.split("."))
    if re.match(r"([0-9]+\.){2}[0-9]+[-+]", word):
        raise ValueError(f"is {word!r}, a pre-release or another distribution's build. Drop the suffix.")
    raise ValueError(f"is {word!r}. Give all three parts of an upstream release, such as '1.34.3'.")


def version_key(word: str) -> tuple[int, ...]:
    return tuple(int(part) for part in word.split("."))


def dns_name(value: Any) -> str:
    word = text(value).lower().removesuffix(".")
    if len(word) > _LONGEST_DNS_NAME or not _DNS_NAME.fullmatch(word):
        raise ValueError(f"is {word[:300]!r}, which is not a DNS name. Use letters, digits, '-' and '.'.")
    return word


def node_name(value: Any) -> str:
    word = dns_name(value)
    # A kubelet's certificate holds its node name, and must not pass for an API server's or a join server's.
    if word in ("localhost", "kubernetes") or word.startswith("kubernetes.default") or word.endswith(".invalid"):
        raise ValueError(f"is {word!r}, which is reserved. Choose another name.")
    if len(word) > _LONGEST_NODE_NAME:
        raise ValueError(f"is {word!r}, too long for a certificate. Use at most {_LONGEST_NODE_NAME} characters.")
    return word


def is_address(word: str) -> bool:
    try:
        ipaddress.ip_address(word)
    except ValueError:
        return False
    return True


def _bare(value: Any) -> str:
    """YAML reads an address in brackets as a list of one."""
    return ips.spelt(text(value[0] if isinstance(value, list) and len(value) == 1 else value).strip("[]"))


def address(value: Any) -> str:
    word = _bare(value)
    if isinstance(value, int) and not isinstance(value, bool):
        raise ValueError(f"was read as the number {value}, which is not an IP address. Put an IPv6 address in quotes.")
    if not is_address(word):
        raise ValueError(f"is {word[:100]!r}, which is not an IP address. Give one such as 192.0.2.10 or 2001:db8::10.")
    parsed = ipaddress.ip_address(word)
    if parsed.version == 6 and (parsed.is_link_local or "%" in word):
        raise ValueError(f"is {word[:100]}, which holds on one link only. Use a global or unique local address.")
    if parsed.is_loopback or parsed.is_unspecified or parsed.is_multicast:
        raise ValueError(f"is {word}, which other hosts cannot reach. Use a unicast address.")
    return word


def _one_of_each_family(parse: Callable[[Any], str], value: Any, what: str) -> list[str]:
    found = list_of(parse)(value)
    if not found or len(set(map(ips.family, found))) < len(found):
        raise ValueError(f"must hold exactly one {what}, or one of IPv4 and one of IPv6.")
    return found


def node_addresses(value: Any) -> str:
    """Joins two addresses with a comma, as kubelet takes them."""
    return ",".join(_one_of_each_family(address, value, "address"))


def host(value: Any) -> str:
    word = _bare(value)
    return word if is_address(word) and "%" not in word else dns_name(word)


def subject_name(value: Any) -> str:
    word = _bare(value)
    return f"*.{dns_name(word[2:])}" if word.startswith("*.") else host(word)


def cidrs(prefixes: Mapping[int, tuple[int, int]]) -> Callable[[Any], list[str]]:
    """`prefixes` has the shortest and the longest prefix of each family."""

    def parse_one(value: Any) -> str:
        word = re.sub(r"[][]", "", text(value))
        try:
            network = ipaddress.ip_network(word)
        except ValueError as error:
            raise ValueError(f"is not a network ({error}). Give one such as 10.42.0.0/16 or fd00:42::/56.") from None
        shortest, longest = prefixes[network.version]
        if not shortest <= network.prefixlen <= longest:
            size = "large" if network.prefixlen < shortest else "small"
            raise ValueError(f"is {word}, too {size} for Kubernetes. Use a prefix from /{shortest} to /{longest}.")
        if network.version == 6 and (
            "%" in word or network.is_link_local or network.is_multicast or int(network.network_address) >> 120 == 0
        ):
            raise ValueError(f"is {word}, which is not routed. Use a global range, or one within fd00::/8.")
        return str(network)

    return lambda value: _one_of_each_family(parse_one, value, "range")


def networks(value: Any) -> list[str]:
    return list_of(lambda each: str(ipaddress.ip_network(text(each), strict=False)))(value)


def server_url(default_port: int) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        word = _bare(value) if isinstance(value, list) else text(value)
        if is_address(word):
            return layout.url(host(word), default_port)
        try:
            parts = urlsplit(word if "://" in word else f"https://{word}")
            port = parts.port or default_port
        except ValueError:
            raise ValueError(f"is not a URL. Write it as https://HOST:{default_port}.") from None
        if parts.scheme != "https" or not parts.hostname or parts.path.strip("/") or parts.query or parts.username:
            raise ValueError(f"must be https://HOST:{default_port}, with no user, path or other scheme.")
        return layout.url(host(parts.hostname), port)

    return parse


def host_of(url: str) -> str:
    return urlsplit(url).hostname or ""


def web_url(value: Any) -> str:
    word = text(value).rstrip("/")
    if not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", word):
        raise ValueError("must be an http:// or https:// URL with no user or password in it.")
    return word


def image(value: Any) -> str:
    word = text(value)
    if not re.fullmatch(r"([A-Za-z0-9]|\[[0-9A-Fa-f:]+\])[-A-Za-z0-9._:/@]*", word):
        raise ValueError(f"is {word!r}. Give an image reference such as registry.example.com/name:tag.")
    return word


def _pairs(value: Any) -> list[tuple[str, Any]]:
    """Takes a mapping, or a list of NAME=VALUE. A name alone has the value None."""
    value = from_json(value)
    if isinstance(value, Mapping):
        return [(text(key), item) for key, item in value.items()]
    split = (text(item).partition("=") for item in _items(value))
    return [(name.strip(), rest if sign else None) for name, sign, rest in split]


def flags(value: Any) -> dict[str, list[str]]:
    """A list repeats its flag."""
    if isinstance(from_json(value), str):
        # A flag's value may hold commas, so only a line break or the next "--" ends it.
        value = [item for item in re.split(r"[\r\n]+|[,\s]+(?=--)", value) if item.strip()]
    found: dict[str, list[str]] = {}
    for written, item in _pairs(value):
        name = written.lstrip("-")
        if not re.fullmatch(r"[A-Za-z0-9][-A-Za-z0-9._]*", name):
            raise ValueError(f"has the flag {written!r}. Write flags as a mapping, such as {{v: 2}}.")
        items = item if isinstance(item, (list, tuple)) else [True if item is None else item]
        words = [_scalar(word) for word in items]
        if any(_CONTROL.search(word) for word in words):
            raise ValueError(f"has a line break or another control character in --{name}. Remove it.")
        found.setdefault(name, []).extend(words)
    return found


def labels(value: Any) -> dict[str, str]:
    found = {key: "" if item is None else text(item) for key, item in _pairs(value)}
    for key, item in found.items():
        if not re.fullmatch(_LABEL_KEY, key) or not re.fullmatch(f"({_LABEL_WORD})?", item):
            raise ValueError(
                f"has the label {key}={item!r}, which Kubernetes does not allow. "
                "Use up to 63 letters, digits, '-', '_' and '.'."
            )
    return found


def taint(value: Any) -> str:
    if isinstance(value, Mapping):
        value = f"{value.get('key', '')}={value.get('value', '')}:{value.get('effect', '')}"
    word = text(value).replace("=:", ":")
    if not re.fullmatch(rf"{_LABEL_KEY}(={_LABEL_WORD})?:(NoSchedule|PreferNoSchedule|NoExecute)", word):
        raise ValueError(f"has the taint {word!r}. Write KEY=VALUE:NoSchedule, :PreferNoSchedule or :NoExecute.")
    return word


def is_object(document: Any) -> bool:
    metadata = document.get("metadata") if isinstance(document, dict) else None
    if not isinstance(metadata, dict):
        return False
    words = (document.get("apiVersion"), document.get("kind"), metadata.get("name"), metadata.get("namespace") or "-")
    return all(isinstance(word, str) and word for word in words)


def unlisted(documents: Iterable[Any]) -> Iterator[Any]:
    """The items of a Kubernetes list take its place."""
    for each in documents:
        if isinstance(each, dict) and str(each.get("kind")).endswith("List") and isinstance(each.get("items"), list):
            yield from unlisted(item for item in each["items"] if item is not None)
        else:
            yield each


def objects(value: Any) -> list[dict[str, Any]]:
    found = from_json(value or [])
    if not isinstance(found, list) or not all(map(is_object, found)):
        raise ValueError("must be the JSON text of a list of objects, each with apiVersion, kind and metadata.name.")
    return found
