"""HTTP to the cluster's own services uses no proxy, and always has a timeout."""

from __future__ import annotations

import contextlib
import http.client
import ssl
from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

from ..._core import awaited, layout
from ..._core.errors import UnreachableError

# ssl.VERIFY_X509_PARTIAL_CHAIN (Python 3.10 on) makes a pinned intermediate a trust anchor.
_PARTIAL_CHAIN = 0x80000
# This is OpenSSL's X509_V_ERR_CERT_HAS_EXPIRED.
_EXPIRED = 10


class UnverifiedError(UnreachableError):
    """The server's certificate does not lead to a CA that we trust."""

    expired = False


def unverified() -> ssl.SSLContext:
    """Use this only to send no credential, and believe no answer without proof."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context


def trusting(authorities: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.load_verify_locations(cadata=authorities)
    context.verify_flags |= _PARTIAL_CHAIN
    return context


def as_leaf(authorities: str, leaf: str) -> ssl.SSLContext:
    context = trusting(authorities)
    try:
        context.load_cert_chain(layout.current(f"pki/{leaf}.crt"), layout.current(f"pki/{leaf}.key"))
    except OSError as error:
        raise UnreachableError(f"the certificate {leaf} cannot be loaded ({error})") from None
    return context


class Connection:
    """Stays open between requests, and reconnects after one that failed or was not read to its end."""

    def __init__(self, url: str, context: ssl.SSLContext | None, server_name: str = "") -> None:
        self._parts, self._context, self._server_name = urlsplit(url), context, server_name
        self._connection = http.client.HTTPConnection(self._parts.hostname or "", self._parts.port)
        # These go with every request.
        self.headers: dict[str, str] = {}

    def close(self) -> None:
        self._connection.close()

    def _connect(self, seconds: float) -> None:
        connection = self._connection
        connection.timeout = min(seconds, 3)
        connection.connect()
        if self._context is not None:
            name = self._server_name or connection.host
            connection.sock = self._context.wrap_socket(connection.sock, server_hostname=name)

    @contextlib.contextmanager
    def exchange(
        self, method: str, path: str, body: bytes | None, headers: Mapping[str, str], seconds: float
    ) -> Iterator[http.client.HTTPResponse]:
        is_reusable, server = False, self._parts.netloc
        try:
            with awaited.during(f"waiting for an answer from {server}"):
                if not self._connection.sock:
                    self._connect(seconds)
                self._connection.sock.settimeout(seconds)
                self._connection.request(method, path, body, {**self.headers, **headers})
                response = self._connection.getresponse()
            yield response
            is_reusable = response.isclosed()
        except ssl.SSLCertVerificationError as error:
            refusal = UnverifiedError(f"{server} is not trusted ({error.verify_message})")
            refusal.expired = error.verify_code == _EXPIRED
            raise refusal from None
        except (OSError, http.client.HTTPException) as error:
            raise UnreachableError(f"{server} did not answer ({getattr(error, 'strerror', None) or error})") from None
        finally:
            if not is_reusable:
                self.close()


@contextlib.contextmanager
def exchange(
    method: str,
    url: str,
    context: ssl.SSLContext | None,
    *,
    body: bytes | None = None,
    headers: Mapping[str, str] | None = None,
    seconds: float = 5,
    server_name: str = "",
) -> Iterator[http.client.HTTPResponse]:
    parts = urlsplit(url)
    path = parts.path + (f"?{parts.query}" if parts.query else "")
    with (
        contextlib.closing(Connection(url, context, server_name)) as connection,
        connection.exchange(method, path, body, headers or {}, seconds) as response,
    ):
        yield response


def for_health(url: str) -> ssl.SSLContext | None:
    """An API server may refuse anonymous requests, so it is shown what the load balancer shows."""
    if not url.startswith("https"):
        return None
    context = unverified()
    if urlsplit(url).port in (layout.API_PORT, layout.API_BALANCER_PORT):
        # A node whose files are damaged asks anonymously.
        with contextlib.suppress(OSError):
            context.load_cert_chain(layout.current(layout.API_CLIENT_FILE))
    return context


def is_ok(url: str, seconds: float = 2) -> bool:
    try:
        with exchange("GET", url, for_health(url), seconds=seconds) as response:
            return response.status == http.client.OK
    except UnreachableError:
        return False


def text_at(url: str) -> str:
    """Returns "" if the port does not answer."""
    try:
        with exchange("GET", url, None) as response:
            return response.read().decode(errors="replace")
    except UnreachableError:
        return ""


def complaint(url: str) -> str:
    try:
        with exchange("GET", url, for_health(url)) as response:
            lines = response.read(1 << 16).decode(errors="replace").splitlines()
    except UnreachableError as error:
        return str(error)
    # Kubernetes marks the parts that pass with a plus.
    said = "; ".join(line.strip() for line in lines if not line.startswith("[+]"))
    return f"{url} answered {response.status}: {said[:400]}"
