"""Only downloads and image pulls use the HTTP proxy, and cluster traffic never does."""

from __future__ import annotations

import contextlib
import ipaddress
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .. import ips, layout, values

VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")


def url(value: Any) -> str:
    word = values.text(value).rstrip("/")
    word = word if "://" in word else f"http://{word}"
    if not re.fullmatch(r"http://([-\w.~%!$&()*+,;=:]+@)?([-\w.]+|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?", word, re.ASCII):
        raise ValueError("must be http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, with odd characters as %XX.")
    return word


def exception(value: Any) -> str:
    word = ips.spelt(values.text(value).lower().removeprefix("*."))
    with contextlib.suppress(ValueError):
        network = ipaddress.ip_network(re.sub(r"[][]", "", word), strict=False)
        return str(network if "/" in word else network.network_address)
    return values.dns_name(word.lstrip("."))


@dataclass(frozen=True)
class Proxy:
    url: str = field(default="", repr=False)
    exceptions: Sequence[str] = ()

    @classmethod
    def of(cls, variables: Mapping[str, Any]) -> Proxy:
        return cls(variables.get("http_proxy", ""), variables.get("no_proxy", ()))

    def carries(self, host: str) -> bool:
        host = ips.spelt(host)

        def covers(entry: str) -> bool:
            if "/" in entry:
                return values.is_address(host) and ipaddress.ip_address(host) in ipaddress.ip_network(entry)
            return host == entry or host.endswith(f".{entry}")

        return bool(self.url) and not any(map(covers, self.exceptions))

    def environment(self) -> dict[str, str]:
        direct = ",".join(dict.fromkeys(("localhost", layout.LOOPBACK, *filter(None, self.exceptions))))
        return dict(zip(VARIABLES, (self.url, self.url, direct) * 2)) if self.url else {}
