"""Answer a join server's requests, apart from HTTP."""

from __future__ import annotations

import functools
import hashlib
import re
import threading
from collections.abc import Callable
from dataclasses import replace

from ..._core import formats, layout
from ..._core.errors import KeelError, RefusedError, UnreachableError
from ..._core.model import protocol, roles, rollout, tokens
from ..._core.model.protocol import Answer, Request
from ..._core.model.record import SERVER, Record
from ..._core.model.state import Member, Peer
from ..._core.pki import leaves, node_certificates, pki, sealing, trial
from ..._core.policy.rules import Question
from ..._core.rules import admission, sources
from ..._host.etcd import datastore
from ..._host.etcd.datastore import Datastore, View
from ..._host.host import Host
from ..._host.remote import kube
from ..._host.store import node_files, node_package, revisions
from ..._host.store.node_files import NodeState
from .. import fetching, firewall
from ..ephemeral import members as ephemeral_members
from ..network import checks as network_checks
from ..network.feed import Feed
from ..revocation import nodes
from ..rollout import supply, turns
from . import leadership, pod_ranges

# A machine has this long after joining to register its Node.
REGISTRATION_SECONDS = 600
_ATTEMPTS = 5


class JoinRequests:
    def __init__(self, host: Host) -> None:
        self._host, self._lock = host, threading.Lock()
        self._loaded: tuple[str, NodeState, Datastore] | None = None
        # Every download shares one copy of the package, which is kept with its digest.
        self._package = "", b""
        self.feed = Feed(host)

    def load(self) -> tuple[NodeState, Datastore]:
        """Follows the node's config revision, and so its renewed certificates."""
        host = self._host
        with self._lock:
            name = revisions.name(host)
            if self._loaded is None or self._loaded[0] != name:
                node_state = node_files.require_server(host)
                if self._loaded is not None:
                    self._loaded[2].etcd.close()
                etcd = host.etcd.connect([datastore.LOCAL if node_state.node.has_etcd else datastore.BALANCED])
                self._loaded = name, node_state, Datastore(etcd, node_state.tokens)
            return self._loaded[1:]

    def _view(self) -> tuple[str, View]:
        node_state, store = self.load()
        choice = sources.first(
            (sources.DATASTORE, sources.DISK),
            lambda source: store.view() if source == sources.DATASTORE else fetching.cached(node_state),
        )
        return choice.source, choice.answer

    def authorities(self) -> str:
        """Returns every server CA that a token may have pinned. This server's certificate leads to each."""
        trust = self.load()[0].trust
        return "".join(key.public for key in (*trust.keys[SERVER], *trust.lineage))

    def cluster(self) -> Answer:
        source, view = self._view()
        return Answer(source, view.record.public(), view.server_list, rollout=view.rollout)

    def package_digest(self) -> str:
        store = self.load()[1]
        return store.package(store.view())

    def package(self) -> bytes:
        digest, (known, content) = self.package_digest(), self._package
        if digest and digest != known:
            content = node_package.as_shipped(self._host.disk, self.load()[0].config.package)
            self._package = known, content = hashlib.sha256(content).hexdigest(), content
        if not digest or digest != known:
            raise UnreachableError("it does not run the package that most servers run")
        return content

    def _check(self, request: Request) -> None:
        admission.check_form(request)
        if request.node == self.load()[0].node and tokens.matches(
            request.password, tokens.digest(node_files.password(self._host))
        ):
            raise RefusedError(protocol.OWN_NODE, "A join server does not serve its own node.")

    def bootstrap(self, request: Request) -> Answer:
        self._check(request)
        store = self.load()[1]
        for _ in range(_ATTEMPTS):
            source, view = self._view()
            member, revision = store.member(request.node.name) if source == sources.DATASTORE else (None, 0)
            admission.check_server(request, view.record, member)
            if request.enrol and source == sources.DISK:
                raise UnreachableError("it is cut off from the datastore, and admits no node from its disk")
            if bound := self._bind(request, view, member, revision, rebind=True) if request.enrol else view:
                return Answer(source, bound.record.public(), bound.server_list, bound.sealed)
        raise UnreachableError("the record keeps changing")

    def _bind(self, request: Request, view: View, member: Member | None, revision: int, *, rebind: bool) -> View | None:
        """Returns the record from which the node gets its certificates, or None if that has changed meanwhile."""
        admission.check_families(request.node, view.record, view.server_list)
        admission.check_names(request.node, view.record, view.server_list, vouched=rebind)
        if unfit := trial.added_problems(view.record, [request.node], view.record.settings, self._host.clock.now()):
            raise RefusedError("unfit_name", f"{unfit[0]} Or give the node a name and an address that it permits.")
        if (
            member is not None
            and not admission.owns(request, member)
            and not _is_free(self._host, member, request, rebind=rebind)
        ):
            raise admission.name_taken(member)
        store, node = self.load()[1], request.node
        _check_addresses(self._host, store, view, node, vouched=rebind)
        record = view.record
        if member is not None and not admission.owns(request, member):
            record = nodes.parted(self._host, store, view, member.node)
        if not (node.is_server or request.takes_marks):
            _check_earlier_release(self._host, store, record, node, is_new=member is None)
        sealed = sealing.seal(record) if record != view.record else ""
        needs_range = node.runs_pods and not (member is not None and member.node.runs_pods)
        if needs_range and (shortage := pod_ranges.shortage(self._host, store, view.record.settings, node)):
            raise RefusedError(protocol.NO_RANGE, shortage)
        bound = ephemeral_members.new(self._host, store, request, member, record)
        if not store.bind(bound, revision, view, sealed):
            return None
        # Another server may have given the last range away at the same moment.
        if needs_range and member is None and pod_ranges.shortage(self._host, store, view.record.settings, node):
            store.forget(node.name)
            return None
        return replace(view, record=record, sealed=sealed or view.sealed)

    def _admit_agent(self, request: Request, view: View) -> View | None:
        store = self.load()[1]
        member, revision = store.member(request.node.name)
        if member is not None and member.node == request.node and admission.owns(request, member):
            return view
        if not request.token:
            raise admission.unknown_node(request.node.name)
        rebind = False
        if not admission.is_server_token(request.token, view.record):
            kept = store.join_token(tokens.join_token_id(request.token))
            rebind = bool(tokens.verify(request.token, kept, request.node.name, self._host.clock.now()).names)
        return self._bind(request, view, member, revision, rebind=rebind)

    def certificates(self, request: Request) -> Answer:
        self._check(request)
        if request.node.roles != (roles.WORKER,):
            raise RefusedError(protocol.MALFORMED, "Only an agent has its certificates signed here.")
        requests = request.signing_requests
        for _ in range(_ATTEMPTS):
            view = self.load()[1].view()
            # An agent of another release has other certificates. It gets those that it asks for, and may have.
            wanted = [leaf for leaf in leaves.of(request.node, view.record.settings) if leaf.name in requests]
            wanted = wanted if request.takes_marks else list(map(leaves.unmarked, wanted))
            if not wanted:
                raise RefusedError(protocol.MALFORMED, "The request asks for no certificate that an agent has.")
            try:
                keys = {leaf: pki.requested_key(requests[leaf.name]) for leaf in wanted}
            except KeelError as error:
                raise RefusedError(protocol.MALFORMED, str(error)) from None
            # The record was read first. So a node that is revoked meanwhile gets certificates that are revoked too.
            if bound := self._admit_agent(request, view):
                ticket = ephemeral_members.ticket(self.load()[1], request)
                signed = {
                    leaf.name: node_certificates.sign(leaf, key, bound.record, self._host.clock.now(), ticket)
                    for leaf, key in keys.items()
                }
                return Answer(sources.DATASTORE, view.record.public(), view.server_list, certificates=signed)
        raise UnreachableError("the record keeps changing")

    def confirm(self, request: Request) -> Answer:
        self._check(request)
        store = self.load()[1]
        view = store.view()
        if not admission.owns(request, store.member(request.node.name)[0]):
            raise admission.unknown_node(request.node.name)
        if (request.confirmation.epoch, request.confirmation.generation) > view.record.version:
            raise RefusedError(protocol.MALFORMED, "A node cannot confirm a record that does not exist yet.")
        ephemeral_members.mark(store, request)
        store.confirm(request.node.name, request.confirmation)
        return Answer(sources.DATASTORE, view.record.public(), view.server_list)

    def leave(self, request: Request) -> Answer:
        self._check(request)
        ephemeral_members.leave(self._host, self.load()[1], request)
        return self.cluster()

    def member(self, request: Request) -> Answer:
        """Refuses unless the asking machine holds its name in the cluster. It changes nothing."""
        self._check(request)
        store = self.load()[1]
        view, member = store.view(), store.member(request.node.name)[0]
        if member is None:
            raise admission.unknown_node(request.node.name)
        if not admission.owns(request, member):
            raise admission.name_taken(member)
        return Answer(sources.DATASTORE, view.record.public(), view.server_list)

    def check_asker(self, question: Question) -> None:
        """Refuses unless a member asks about its pods' rules, and this server has any to give."""
        node_state, store = self.load()
        if not has_feed(node_state):
            raise UnreachableError("it has no control plane, or the pod network is another's")
        if not _is_member(store, question.node, question.password):
            raise admission.unknown_node(question.node)

    def turn(self, question: rollout.Question) -> bytes:
        node_state, store = self.load()
        if not node_state.node.has_control_plane:
            raise UnreachableError("it has no control plane")
        if not _is_member(store, question.node, question.password):
            raise admission.unknown_node(question.node)
        return formats.dumps(turns.answer(self._host, store, question)).encode()

    def _check_taker(self, question: rollout.Question) -> None:
        """Files are for a member, and for a host whose token would make it one."""
        store = self.load()[1]
        if _is_member(store, question.node, question.password):
            return
        if not question.token:
            raise admission.unknown_node(question.node)
        if not admission.is_server_token(question.token, store.view().record):
            kept = store.join_token(tokens.join_token_id(question.token))
            tokens.verify(question.token, kept, question.node, self._host.clock.now())

    def offer(self, question: rollout.Question) -> bytes:
        self._check_taker(question)
        store = self.load()[1]
        return formats.dumps(supply.offer(self._host, store, store.view().record, question)).encode()

    def file(self, question: rollout.Question) -> bytes:
        self._check_taker(question)
        return supply.piece(self._host, question)

    def expect(self, request: Request) -> Answer:
        """Has the servers open their firewalls to a server's address, before it changes anything."""
        self._check(request)
        store = self.load()[1]
        view = store.view()
        admission.check_server(request, view.record, store.member(request.node.name)[0])
        store.expect(request.node.ip)
        return Answer(sources.DATASTORE, view.record.public(), view.server_list)

    def _for_server(self, request: Request, act: Callable[[Host], None]) -> Answer:
        self._check(request)
        node_state, store = self.load()
        # The etcd member that this server was using may be the one that has just stopped.
        look_up = functools.partial(store.member, request.node.name)
        member = self._host.clock.retry(look_up, UnreachableError, leadership.HOLD_SECONDS, pause=0.02)[0]
        if member is None or not admission.owns(request, member) or not member.node.is_server:
            raise admission.unknown_node(request.node.name)
        act(self._host)
        return Answer(sources.DISK, node_state.trust, node_state.server_list)

    def hold(self, request: Request) -> Answer:
        """Pauses this host's API server for a moment, in which the asking server hands etcd's leadership over."""
        return self._for_server(request, leadership.hold)

    def release(self, request: Request) -> Answer:
        return self._for_server(request, leadership.release)

    def reach(self, request: Request) -> Answer:
        """It connects only to the address that the server token has bound to the asking etcd host."""
        self._check(request)
        store = self.load()[1]
        view, member = store.view(), store.member(request.node.name)[0]
        if member is None or not admission.owns(request, member) or not member.node.has_etcd:
            raise admission.unknown_node(request.node.name)
        unreached = tuple(
            port for port in firewall.ETCD_PORTS if not self._host.network.is_open(member.node.ip, port, 3)
        )
        return Answer(sources.DATASTORE, view.record.public(), view.server_list, unreached=unreached)


def _is_member(store: Datastore, name: str, password: str) -> bool:
    if not re.fullmatch(r"[-.a-z0-9]{1,253}", name):
        raise RefusedError(protocol.MALFORMED, "The node's name is not in its normal form.")
    member = store.member(name)[0]
    return member is not None and tokens.matches(password, member.password_digest)


def has_feed(node_state: NodeState) -> bool:
    return node_state.node.has_control_plane and node_state.trust.settings.cni == "builtin"


def answers(host: Host, member: Member) -> bool:
    node = member.node
    ports = [layout.JOIN_PORT, layout.ETCD_PEER_PORT] if node.is_server else []
    return any(host.network.is_open(node.ip, port, 1) for port in (*ports, layout.KUBELET_PORT))


def _check_earlier_release(host: Host, store: Datastore, record: Record, node: Peer, *, is_new: bool) -> None:
    """Once the last such node has been updated, no other may open the pod network again."""
    is_guarded = is_new and record.settings.cni == "builtin"
    if nodes.needs_marks(record, node):
        cause = "has revoked a node, and with it the kind of certificate that this host's release asks for"
    elif is_guarded and network_checks.is_encrypted(host):
        cause = "encrypts its pods' traffic, which this host's release cannot"
    elif is_guarded and not nodes.outdated_members(store, []):
        cause = "enforces NetworkPolicies on every node, which this host's release cannot"
    else:
        return
    raise RefusedError("too_old", f"The cluster {cause}. Run site on the host, or prepare its image anew.")


def _check_addresses(host: Host, store: Datastore, view: View, node: Peer, *, vouched: bool) -> None:
    """With another node's address in its certificate, a kubelet could pass for that node's.

    A Node stays Ready for a while after its host has gone, which need not hold up a host that an operator vouches for.
    """
    for other in (each.node for each in store.members().values() if each.node.name != node.name):
        for ip in (ip for ip in node.ips if ip in other.ips and other.runs_pods):
            is_served = host.network.is_served_as(ip, layout.KUBELET_PORT, other.name, view.record.server_bundle())
            if is_served or (not vouched and kube.is_ready(host.kube.node(other.name, seconds=5) or {})):
                raise RefusedError(
                    protocol.NAME_TAKEN,
                    f"{ip} is the address of the node {other.name}, which is up. Correct keel_node_ip or, if that "
                    "machine is gone, free its address with remove_node or kubectl delete node.",
                )


def is_deleted(host: Host, member: Member) -> bool:
    """A Node that did not register in time counts as deleted."""
    overdue = member.registered or host.clock.now() - member.since > REGISTRATION_SECONDS
    return member.node.runs_pods and overdue and host.kube.node(member.node.name, seconds=5) is None


def _is_free(host: Host, member: Member, request: Request, *, rebind: bool) -> bool:
    if member.node.is_server and not request.node.is_server:
        return False
    if rebind and (member.node.ip == request.node.ip or not answers(host, member)):
        return True
    return not member.node.is_server and is_deleted(host, member)
