from __future__ import annotations

import base64
import datetime
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm

from .. import layout
from ..model.key import Key
from ..model.record import ETCD, FRONT_PROXY, SERVER, SERVICE_ACCOUNT
from ..pki import pki
from .carrier import Carrier
from .found import Authority
from .programs import Program, Read

_CAS = {
    "apiserver": {SERVER: "client-ca-file", FRONT_PROXY: "requestheader-client-ca-file", ETCD: "etcd-cafile"},
    "etcd": {ETCD: "trusted-ca-file"},
}
_LEAVES = {
    "apiserver": (
        (SERVER, "tls-cert-file", "tls-private-key-file"),
        (SERVER, "kubelet-client-certificate", "kubelet-client-key"),
        (FRONT_PROXY, "proxy-client-cert-file", "proxy-client-key-file"),
        (ETCD, "etcd-certfile", "etcd-keyfile"),
    ),
    "etcd": ((ETCD, "cert-file", "key-file"), (ETCD, "peer-cert-file", "peer-key-file")),
}
_OUR_BUNDLES = {SERVER: "server-ca", FRONT_PROXY: "front-proxy-ca", ETCD: "etcd-server-ca"}
# An adoption may be held for a while, and kubeadm's components run meanwhile.
SOON = 86400


def day(moment: float) -> str:
    return f"{datetime.datetime.fromtimestamp(moment, datetime.timezone.utc):%Y-%m-%d}"


def _key_pin(pem: str) -> str:
    try:
        return pki.pin(pki.load_key(pem).public_key())
    except (ValueError, TypeError, UnsupportedAlgorithm):
        return ""


def _authority(carrier: Carrier, path: str, now: float, *more_keys: str) -> Authority:
    found = pki.certificates(carrier.read(path))
    if not found:
        raise ValueError(f"The CA {path or 'of etcd'} is missing. kubekeel needs TLS, and that file.")
    own, keys = found[0], (re.sub(r"\.crt$", ".key", path), re.sub(r"\.pem$", "-key.pem", path), *more_keys)
    if not all(map(pki.signed_by, found, found[1:])):
        carrier.problems.append(
            f"{path} holds several CAs, which cannot be carried over. Finish the change of CA, or take the others out."
        )
    pin, expires = pki.pin(pki.public_key(own)), int(pki.validity(own)[1])
    if expires < now:
        carrier.problems.append(f"The CA {path} expired on {day(expires)}. Sign it again with its own key first.")
    key_path = next((each for each in keys if _key_pin(carrier.read(each)) == pin), "")
    return Authority(pin, path, key_path, own.subject.rfc4514_string(), expires)


def _service_account(carrier: Carrier, api: Program) -> Authority:
    path = api.file("service-account-signing-key-file")
    if not _key_pin(carrier.read(path)):
        raise ValueError(
            f"The service-account key {path or 'is with an outside signer, and'} cannot be read. Put it there."
        )
    key = pki.service_account_key(pki.load_key(carrier.read(path)))
    others = [each for each in api.flags.get("service-account-key-file", ()) if api.on_host(each) != path]
    if any(carrier.read(api.on_host(each)).split() != key.public.split() for each in others):
        carrier.refuse(api, "verifies tokens of several service-account keys", "Finish the change of key first.")
    return Authority(key.id, path, path)


def of(carrier: Carrier, running: Mapping[str, Program], now: float) -> dict[str, Authority]:
    """Raises ValueError, with a sentence."""
    found = {}
    signing = [running["controller-manager"].file("cluster-signing-key-file")] if "apiserver" in running else []
    for name in (each for each in _CAS if each in running):
        for part, flag in _CAS[name].items():
            found[part] = _authority(carrier, running[name].file(flag), now, *signing)
            carrier.places[found[part].path] = layout.current(f"pki/{_OUR_BUNDLES[part]}.crt")
    if "apiserver" in running:
        found[SERVICE_ACCOUNT] = _service_account(carrier, running["apiserver"])
    return found


def leaves(running: Mapping[str, Program]) -> Iterator[tuple[str, str, str]]:
    """Yields each certificate's CA, its path and its key's path."""
    for name in (each for each in _LEAVES if each in running):
        yield from ((part, running[name].file(own), running[name].file(key)) for part, own, key in _LEAVES[name])


def expired(
    carrier: Carrier, running: Mapping[str, Program], authorities: Mapping[str, Authority], now: float
) -> dict[str, str]:
    found = {}
    for part, path, _ in leaves(running):
        certificate, authority = pki.certificates(carrier.read(path))[:1], authorities[part]
        if not certificate or not pki.signed_by(certificate[0], pki.certificates(carrier.read(authority.path))[0]):
            carrier.problems.append(
                f"{path or 'A certificate'} is missing, or not of {authority.path}. Issue it there."
            )
        elif pki.validity(certificate[0])[1] < now + SOON:
            found[path] = part
            if not authority.key_path:
                carrier.problems.append(f"{path} has expired, and this host lacks its CA's key. Renew it first.")
    return found


def key_of(read: Read, authority: Authority) -> Key:
    secret = pki.load_key(read(authority.key_path))
    if not authority.subject:
        return pki.service_account_key(secret)
    own, *issuers = map(pki.certificate_pem, pki.certificates(read(authority.path)))
    return Key(authority.id, pki.key_pem(secret), own, "".join(issuers))


def with_secret(read: Read, authority: Authority, secret: str) -> Key:
    """Loads a CA whose key comes from another host."""
    return key_of(lambda path: read(path) if path else secret, replace(authority, key_path=""))


def names_in(pem: str) -> list[str]:
    extensions = (each.value for certificate in pki.certificates(pem)[:1] for each in certificate.extensions)
    return [
        str(name.value).lower() for each in extensions if isinstance(each, x509.SubjectAlternativeName) for name in each
    ]


def client_of(kubeconfig: Mapping[str, list[Mapping[str, Mapping[str, str]]]], read: Read) -> tuple[str, str, str]:
    """Returns the server, the CAs, and the certificate with its key."""

    def content(section: Mapping[str, str], name: str) -> str:
        return base64.b64decode(section.get(f"{name}-data", "")).decode() or read(section.get(name, ""))

    cluster, user = kubeconfig["clusters"][0]["cluster"], kubeconfig["users"][0]["user"]
    pem = f"{content(user, 'client-certificate')}\n{content(user, 'client-key')}"
    return cluster["server"], content(cluster, "certificate-authority"), pem
