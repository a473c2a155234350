"""Tests whether a CA can issue what a cluster needs, by verifying trial certificates in TLS handshakes in memory."""

from __future__ import annotations

import contextlib
import itertools
import secrets
import ssl
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, ExtensionOID, NameOID

from .. import values
from ..model import roles
from ..model.record import AUTHORITIES, SERVER, Key, Record
from ..model.settings import ClusterSettings
from ..model.state import Peer
from . import leaves, node_certificates, pki
from .leaves import Leaf

# The ssl module does not name these X509_V_FLAG_ and X509_V_ERR_ values of OpenSSL.
_POLICY_CHECK, _PARTIAL_CHAIN, _NO_CHECK_TIME = 0x80, 0x80000, 0x200000
_PURPOSE, _CRITICAL, _POLICY, _NOT_PERMITTED, _EXCLUDED, _WEAK_KEY, _WEAK_DIGEST = 26, 34, 43, 47, 48, 67, 68
_REASONS = {
    _PURPOSE: "an extendedKeyUsage in its chain lacks {purpose}",
    _POLICY: "requireExplicitPolicy in its chain demands a certificate policy, and the cluster's have none",
    _NOT_PERMITTED: "name constraints in its chain do not permit the name of a CA below them",
    _EXCLUDED: "name constraints in its chain exclude the name of a CA below them",
    _WEAK_KEY: "a key in its chain is weaker than RSA with 2048 bits",
    _WEAK_DIGEST: "a signature in its chain uses a weak digest, such as SHA-1",
}

# Go's crypto/x509 lets only these extensions be critical. OpenSSL takes a few more.
_GO_CRITICAL = {
    ExtensionOID.BASIC_CONSTRAINTS,
    ExtensionOID.CERTIFICATE_POLICIES,
    ExtensionOID.CRL_DISTRIBUTION_POINTS,
    ExtensionOID.EXTENDED_KEY_USAGE,
    ExtensionOID.INHIBIT_ANY_POLICY,
    ExtensionOID.KEY_USAGE,
    ExtensionOID.NAME_CONSTRAINTS,
    ExtensionOID.POLICY_CONSTRAINTS,
    ExtensionOID.POLICY_MAPPINGS,
    ExtensionOID.SUBJECT_ALTERNATIVE_NAME,
}
_GO_NAME_TYPES = (x509.DNSName, x509.IPAddress, x509.RFC822Name, x509.UniformResourceIdentifier)
_GO_CURVES = ("secp224r1", "secp256r1", "secp384r1", "secp521r1")
_GO_LONGEST_RSA = 8192

# OpenSSL limits the size of a handshake, and the product of names and constraints.
_NAMES_PER_TRIAL = 200
_SHARED_NAMES_SHOWN, _NODES_SHOWN = 15, 3
_PROBE = Leaf("trial", "trial", "trial")


@dataclass(frozen=True)
class _Fault:
    reason: str
    leaf_names: frozenset[str]


def _context(*, server: bool, security_level: int) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    context.set_ciphers(f"DEFAULT:@SECLEVEL={security_level}")
    return context


class _Verifier:
    """The standard library lets OpenSSL verify a certificate only in a handshake."""

    def __init__(self, now: float) -> None:
        self.now = now
        key = pki.load_key(pki.new_key())
        self.public_key = key.public_key()
        # ssl reads keys only from files, and this one's certificates are real, so the password stays in memory.
        self.password = secrets.token_hex(32).encode()
        encryption = serialization.BestAvailableEncryption(self.password)
        self.secret = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)
        # The server that judges a client has another issuer, or OpenSSL would add a CA from its bundle to the chain.
        self.serving = pki.issue(_PROBE, self.public_key, pki.new_authority("trial", now), now, pki.BACKDATE)

    def _load(self, context: ssl.SSLContext, chain: str) -> None:
        with tempfile.NamedTemporaryFile() as file:
            file.write(self.secret + chain.encode())
            file.flush()
            context.load_cert_chain(file.name, password=self.password)

    def refusal(self, leaf: Leaf, signer: Key, trusted: Key, *, as_client: bool) -> ssl.SSLError | None:
        """Returns the error that a holder of `trusted` finds in the `leaf` that `signer` issues."""
        issuing, trusting = (Record("", "", 0, 0, {leaf.authority: (key,)}) for key in (signer, trusted))
        chain = node_certificates.sign(leaf, self.public_key, issuing, self.now)
        # Level 2 is the default of current distributions. The presenter's is 0, so that the verifier gives the reason.
        verifier = _context(server=as_client, security_level=2)
        presenter = _context(server=not as_client, security_level=0)
        verifier.verify_mode = ssl.CERT_REQUIRED
        # A server is verified up to the root, as the strictest clients do. OpenSSL's clock cannot be set to `now`.
        verifier.verify_flags |= _POLICY_CHECK | _NO_CHECK_TIME | (_PARTIAL_CHAIN if as_client else 0)
        bundle = trusting.client_bundle if as_client else trusting.server_bundle
        try:
            verifier.load_verify_locations(cadata=bundle(leaf.authority))
            self._load(presenter, chain)
            if as_client:
                self._load(verifier, self.serving)
            _handshake(*((presenter, verifier) if as_client else (verifier, presenter)))
        except ssl.SSLError as error:
            return error
        return None

    def accepts(self, leaf: Leaf, authority: Key) -> bool:
        return self.refusal(leaf, authority, authority, as_client=not leaf.hosts) is None

    def refused_hosts(self, hosts: Sequence[str], authority: Key) -> Iterator[str]:
        """Halves the list, so that a thousand good names take a few handshakes."""
        leaf = replace(_PROBE, hosts=tuple(hosts))
        if not hosts or (len(hosts) <= _NAMES_PER_TRIAL and self.accepts(leaf, authority)):
            return
        if len(hosts) == 1:
            yield hosts[0]
        else:
            yield from self.refused_hosts(hosts[: len(hosts) // 2], authority)
            yield from self.refused_hosts(hosts[len(hosts) // 2 :], authority)


def _handshake(client: ssl.SSLContext, server: ssl.SSLContext) -> None:
    to_client, to_server = ssl.MemoryBIO(), ssl.MemoryBIO()
    ends = client.wrap_bio(to_client, to_server), server.wrap_bio(to_server, to_client, server_side=True)
    # No version of TLS takes more than three round trips.
    for end in ends * 3:
        with contextlib.suppress(ssl.SSLWantReadError):
            end.do_handshake()
    for end in ends:
        end.do_handshake()


def _name(certificate: x509.Certificate) -> str:
    return certificate.subject.rfc4514_string()


def _subtrees(certificate: x509.Certificate) -> tuple[list[x509.GeneralName], list[x509.GeneralName]]:
    try:
        constraints = certificate.extensions.get_extension_for_class(x509.NameConstraints).value
    except x509.ExtensionNotFound:
        return [], []
    return list(constraints.permitted_subtrees or ()), list(constraints.excluded_subtrees or ())


def _unknown_extensions(certificate: x509.Certificate) -> list[str]:
    return [
        f"{_name(certificate)} has the critical extension {each.oid.dotted_string}, which verifiers refuse"
        for each in certificate.extensions
        if each.critical and each.oid not in _GO_CRITICAL
    ]


def _unreadable_for_go(certificate: x509.Certificate) -> Iterator[str]:
    name, key = _name(certificate), pki.public_key(certificate)
    if certificate.serial_number < 0:
        yield f"{name} has a negative serial number, which Go refuses"
    if isinstance(key, ec.EllipticCurvePublicKey) and key.curve.name not in _GO_CURVES:
        yield f"{name} has a key on the curve {key.curve.name}, which Go lacks"
    for each in itertools.chain(*_subtrees(certificate)):
        if not isinstance(each, (x509.DNSName, x509.RFC822Name, x509.UniformResourceIdentifier)):
            continue
        address_as_uri = isinstance(each, x509.UniformResourceIdentifier) and values.is_address(each.value)
        if address_as_uri or each.value.endswith(".") or ".." in each.value:
            yield f"{name} has the name constraint {each.value!r}, which Go cannot parse"


def _unhandled_by_go(certificate: x509.Certificate) -> Iterator[str]:
    yield from _unknown_extensions(certificate)
    name = _name(certificate)
    for value in (each.value for each in certificate.extensions if each.critical):
        if isinstance(value, x509.NameConstraints):
            if not all(isinstance(each, _GO_NAME_TYPES) for each in itertools.chain(*_subtrees(certificate))):
                yield f"{name} has critical name constraints other than DNS, IP, email and URI, which Go refuses"
        elif isinstance(value, x509.SubjectAlternativeName) and not any(
            isinstance(each, _GO_NAME_TYPES) for each in value
        ):
            yield f"{name} has a critical subjectAltName with no DNS, IP, email or URI name, which Go refuses"


def _servers_refused_by_go(own: x509.Certificate, wanted: Sequence[Leaf]) -> Iterator[_Fault]:
    servers = [leaf for leaf in wanted if leaf.hosts]
    # OpenSSL takes the old "server gated crypto" purposes for serverAuth.
    usages = [each.value for each in own.extensions if isinstance(each.value, x509.ExtendedKeyUsage)]
    if servers and usages and ExtendedKeyUsageOID.SERVER_AUTH not in usages[0]:
        yield _Fault(_REASONS[_PURPOSE].format(purpose="serverAuth"), frozenset(leaf.name for leaf in servers))
    # OpenSSL takes a wildcard for a label like any other, and so misses that it covers an excluded name.
    excluded = [each.value.lower() for each in _subtrees(own)[1] if isinstance(each, x509.DNSName)]
    covering = {f"*.{name.partition('.')[2]}" for name in excluded if not name.startswith(".")}
    refused = covering.intersection(host for leaf in servers for host in leaf.hosts)
    if refused:
        yield _ruled_out(own, sorted(refused), False, (leaf for leaf in servers if refused & set(leaf.hosts)))


def _refused_by_go(part: str, chain: Sequence[x509.Certificate]) -> Iterator[str]:
    """Go parses every certificate that it is given, but verifies only up to the first that it trusts."""
    yield from _unhandled_by_go(chain[0])
    for certificate in chain:
        yield from _unreadable_for_go(certificate)
        key = pki.public_key(certificate)
        # Only the server CA's chain is sent in handshakes.
        if part == SERVER and len(chain) > 1 and isinstance(key, rsa.RSAPublicKey) and key.key_size > _GO_LONGEST_RSA:
            yield f"{_name(certificate)} has a key of more than {_GO_LONGEST_RSA} bits, which Go refuses"


def _stand_in(certificate: x509.Certificate, now: float, *, subjects: bool) -> Key | None:
    """Makes a CA with only the constraints on subjects, or on hosts, since OpenSSL stops at its first error."""
    kinds = (x509.DirectoryName,) if subjects else (x509.DNSName, x509.IPAddress)
    permitted, excluded = ([each for each in trees if isinstance(each, kinds)] for trees in _subtrees(certificate))
    if not permitted and not excluded:
        return None
    return pki.new_authority("trial", now, x509.NameConstraints(permitted or None, excluded or None))


def _ruled_out(certificate: x509.Certificate, names: Iterable[str], more: bool, failed: Iterable[Leaf]) -> _Fault:
    listed = ", ".join(names) + (" and more" if more else "")
    reason = f"the name constraints of {_name(certificate)} rule out {listed}"
    return _Fault(reason, frozenset(leaf.name for leaf in failed))


def _host_faults(
    verifier: _Verifier, certificate: x509.Certificate, wanted: Sequence[Leaf], nodes: Sequence[Peer]
) -> Iterator[_Fault]:
    stand_in = _stand_in(certificate, verifier.now, subjects=False)
    if stand_in is None:
        return
    hosts = dict.fromkeys(host for leaf in wanted for host in leaf.hosts)
    of_nodes = {host for node in nodes for host in (node.name, *node.ips)}
    # Each kind has its own share of the message, so that many of one do not hide another.
    kinds = (
        ([host for host in hosts if host not in of_nodes], _SHARED_NAMES_SHOWN),
        ([host for host in hosts if host in of_nodes and not values.is_address(host)], _NODES_SHOWN),
        ([host for host in hosts if host in of_nodes and values.is_address(host)], _NODES_SHOWN),
    )
    refused: list[str] = []
    more = False
    for candidates, shown in kinds:
        found = verifier.refused_hosts(candidates, stand_in)
        refused += itertools.islice(found, shown)
        more = more or any(found)
    if refused:
        yield _ruled_out(certificate, refused, more, (leaf for leaf in wanted if set(leaf.hosts) & set(refused)))


def _subject_faults(verifier: _Verifier, certificate: x509.Certificate, wanted: Sequence[Leaf]) -> Iterator[_Fault]:
    stand_in = _stand_in(certificate, verifier.now, subjects=True)
    if stand_in is None:
        return
    named = {
        str(attribute.value).strip().lower()
        for each in itertools.chain(*_subtrees(certificate))
        if isinstance(each, x509.DirectoryName)
        for attribute in each.value.get_attributes_for_oid(NameOID.COMMON_NAME)
    }
    # One node stands for all whose common name no constraint mentions.
    samples = {(leaf.name, leaf.groups, leaf.common_name in named and leaf.common_name): leaf for leaf in wanted}
    failed = [leaf for leaf in samples.values() if not verifier.accepts(replace(leaf, hosts=(), client=True), stand_in)]
    subjects = list(dict.fromkeys(f"the subject {pki.subject(leaf).rfc4514_string()}" for leaf in failed))
    if failed:
        yield _ruled_out(certificate, subjects[:_NODES_SHOWN], len(subjects) > _NODES_SHOWN, failed)


def _reasons(error: ssl.SSLError, chain: Sequence[x509.Certificate], *, as_client: bool) -> list[str]:
    if not isinstance(error, ssl.SSLCertVerificationError):
        return [f"a TLS handshake fails with {error.reason or error}"]
    if error.verify_code in _REASONS:
        return [_REASONS[error.verify_code].format(purpose="clientAuth" if as_client else "serverAuth")]
    unknown = [reason for each in chain for reason in _unknown_extensions(each) if error.verify_code == _CRITICAL]
    return unknown or [f"OpenSSL says: {error.verify_message}"]


def _needed(part: str, nodes: Sequence[Peer], settings: ClusterSettings) -> list[Leaf]:
    """Without nodes, returns what every cluster needs whatever its nodes are called."""
    found = [leaves.ADMIN]
    for node in nodes or [Peer("", "", roles.ALL)]:
        found += [
            replace(leaf, common_name=leaf.common_name or leaf.name, hosts=tuple(filter(None, leaf.hosts)))
            for leaf in leaves.of(node, settings)
            if leaf.authority == part
        ]
    return [leaf for leaf in found if leaf.authority == part and (leaf.hosts or leaf.client)]


def _restricts_nothing(key: Key) -> bool:
    """Recognises the kind of CA that `pki.new_authority` makes."""
    certificate = pki.certificates(key.public)[0]
    public = pki.public_key(certificate)
    extensions = {(type(each.value), each.critical) for each in certificate.extensions}
    return (
        not key.chain
        and certificate.serial_number > 0
        and isinstance(public, ec.EllipticCurvePublicKey)
        and public.curve.name == "secp256r1"
        and extensions == {(x509.BasicConstraints, True), (x509.KeyUsage, True), (x509.SubjectKeyIdentifier, False)}
    )


def _faults(
    part: str, signer: Key, trusted: Key, nodes: Sequence[Peer], settings: ClusterSettings, now: float
) -> list[_Fault]:
    wanted = [] if _restricts_nothing(trusted) else _needed(part, nodes, settings)
    if not wanted:
        return []
    verifier = _Verifier(now)
    # Whoever authenticates clients is not given the CA's issuers.
    chain = pki.certificates(trusted.public + (trusted.chain if any(leaf.hosts for leaf in wanted) else ""))
    faults: list[_Fault] = []
    for depth, certificate in enumerate(chain):
        bound = [leaf for leaf in wanted if leaf.hosts or depth == 0]
        faults += [*_host_faults(verifier, certificate, bound, nodes), *_subject_faults(verifier, certificate, bound)]
    explained = (_NOT_PERMITTED, _EXCLUDED) if faults else ()
    # Leaves of one name differ only in their hosts and subjects, which have all been tried by now.
    for leaf in {leaf.name: leaf for leaf in wanted}.values():
        for as_client in [False] * bool(leaf.hosts) + [True] * leaf.client:
            error = verifier.refusal(leaf, signer, trusted, as_client=as_client)
            if error is not None and getattr(error, "verify_code", None) not in explained:
                faults += [_Fault(each, frozenset([leaf.name])) for each in _reasons(error, chain, as_client=as_client)]
    faults += _servers_refused_by_go(chain[0], wanted)
    return faults + [_Fault(each, frozenset(leaf.name for leaf in wanted)) for each in _refused_by_go(part, chain)]


def _explanation(faults: Sequence[_Fault]) -> str:
    return "; ".join(dict.fromkeys(fault.reason for fault in faults))


def problems(keys: Mapping[str, Key], nodes: Sequence[Peer], settings: ClusterSettings, now: float) -> list[str]:
    found = []
    for part, key in keys.items():
        faults = _faults(part, key, key, nodes, settings, now) if part in AUTHORITIES else []
        if faults:
            names = ", ".join(sorted({name for fault in faults for name in fault.leaf_names}))
            found.append(
                f"keel_{part}_ca cannot issue valid certificates for {names}: {_explanation(faults)}. Supply a CA "
                f"without these limits, or unset keel_{part}_ca to have one generated; a running cluster changes its "
                "CA with rotate_ca."
            )
    return found


def added_problems(record: Record, nodes: Sequence[Peer], settings: ClusterSettings, now: float) -> list[str]:
    """Returns only new problems: a CA that already fails must not keep a cluster from changing."""
    # Only name constraints depend on nodes and settings, and a join server asks this for every new node.
    authorities = [
        (part, key)
        for part in AUTHORITIES
        for key in record.keys[part]
        if any(any(_subtrees(each)) for each in pki.certificates(key.public + key.chain))
    ]
    return [
        problem
        for part, key in authorities
        for problem in problems({part: key}, nodes, settings, now)
        if not problems({part: key}, (), record.settings, now)
    ]


def cross_problem(new: Key, old: Key, nodes: Sequence[Peer], settings: ClusterSettings, now: float) -> str:
    """Says why a holder of the server CA `old` would refuse servers that present `new.cross`, if it would."""
    return _explanation(_faults(SERVER, new, old, nodes, settings, now))
