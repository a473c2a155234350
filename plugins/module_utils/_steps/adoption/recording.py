from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..._core import formats
from ..._core.adoption import adopting, authorities, control_plane, section
from ..._core.adoption.found import Found
from ..._core.adoption.section import Adoption
from ..._core.backups import names
from ..._core.components import units
from ..._core.errors import KeelError, UnreachableError, refuse_all
from ..._core.model import carried, settings, state, tokens
from ..._core.model.key import Key
from ..._core.model.record import CLIENT, ETCD, SERVER, TOKEN, Record
from ..._core.model.state import Peer, ServerList
from ..._core.pki import keygen, pki, sealing, trial
from ..._core.rules.membership import NotYetError
from ..._host.adoption import stash
from ..._host.etcd import datastore
from ..._host.etcd.datastore import View
from ..._host.host import Host
from ..._host.linux import files, unit_links
from ..._host.store import aside, node_files, snapshots
from .. import fetching
from ..executor import Action, Report, Step, change
from ..node import blank_host, identity
from ..node.wanted import Wanted
from ..revocation import own_access
from . import handover, rollback, survey


def renew(host: Host) -> Step:
    """Renews certificates in place, where etcd and the API server reread them. Until then neither can be reached."""
    found, read = survey.adoptable(host), host.disk.read

    def sign(path: str, part: str) -> None:
        renewed = pki.renewed(read(path), authorities.key_of(read, found.authorities[part]), host.clock.now())
        place = host.disk.resolve(path)
        owner = host.disk.info(place).owner
        aside.copy(host, place, f"expired-{place.name}")
        files.write(host.disk, place, renewed, 0o644)
        host.disk.set_owner(place, owner)

    for path, part in found.expired.items():
        if pki.expiry(read(path)) < host.clock.now() + authorities.SOON:
            yield change("renew", path, sign, path, part)


def etcd_key(host: Host) -> Step:
    yield Report({"etcd_ca": host.disk.read(survey.adoptable(host).authorities[ETCD].key_path)})


def _keys(host: Host, token: str, found: Found, etcd_secret: str) -> dict[str, Key]:
    read = host.disk.read
    keys = {
        part: authorities.key_of(read, each) if each.key_path else authorities.with_secret(read, each, etcd_secret)
        for part, each in found.authorities.items()
    }
    given = {TOKEN: keygen.token_key(tokens.server_secret(token))} if token else {}
    return {**keys, CLIENT: keys[SERVER], **given}


def _record(host: Host, wanted: Wanted, found: Found, keys: Mapping[str, Key], shared: Mapping[str, Any]) -> Record:
    # With no image, CoreDNS is left as it is.
    stated = {
        "coredns_image": "",
        **carried.beneath(shared, wanted.stated),
        **{name: shared[name] for name in settings.FIXED},
    }
    state_of = Adoption(
        section.BEGUN,
        {name: value for name, value in shared.items() if name not in settings.FIXED},
        section.for_any_node(found.variables),
        {found.node_name: found.variables},
        control_plane.providers(
            host.disk.read(found.encryption_file) if found.encryption_file else "", found.encryption_file
        ),
    )
    return replace(keygen.new_record(stated, keys, host.clock.now()), adoption=state_of)


def _store(host: Host, servers: Sequence[Peer]) -> Report:
    node_state = node_files.require(host)
    view = fetching.cached(node_state)
    with fetching.connected(host, node_state) as store:
        members = host.clock.retry(fetching.etcd_members(host, view).listed, NotYetError, 60, pause=1)
        refuse_all(adopting.member_problems(servers, [member.peer_url for member in members]))
        path = snapshots.path_of(names.short(view.record, node_state.node.name, "kubeadm", host.clock.stamp()))
        if not store.etcd.read(datastore.RECORD):
            snapshots.save(host.disk, store.etcd, path)
            store.create(node_state.sealed)
        stored = sealing.header(store.etcd.read(datastore.RECORD)[datastore.RECORD].value)
        if stored.cluster_id != view.record.cluster_id:
            raise KeelError.unchanged(
                "etcd holds the record of another adoption.",
                "Use the inventory that began it or, if its hosts are lost, delete the keys below /kubekeel/.",
            )
        own_access.grant(store.etcd, view.record)
        for server in servers:
            store.announce(server)
    return Report({"snapshot": str(path) if host.disk.exists(path) else ""})


def run(host: Host, wanted: Wanted, cluster: Mapping[str, Any], token: str, etcd_secret: str, seconds: int) -> Step:
    """The join server starts last, so its unit shows that this phase is done."""
    servers = formats.build(ServerList, cluster, "The option cluster").servers
    found = survey.adoptable(host)
    if unit_links.is_enabled(host, units.service(units.JOIN)):
        return
    if node_files.load(host) is None:
        keys = _keys(host, token, found, etcd_secret)
        node = next(each for each in servers if each.name == found.node_name)
        record = _record(host, wanted, found, keys, cluster["shared"])
        refuse_all(trial.problems(keys, servers, record.settings, host.clock.now()))
        blank_host.check_prepared(host, node.roles, record.versions, wanted.stated)
        view = View(record, ServerList(tuple(sorted(servers, key=lambda each: each.name))), sealing.seal(record))
        yield Action(lambda: stash.save(host, found))
        yield Action(
            lambda: identity.record(
                host, wanted, node, view, None, state.ADOPTED, keeps_data=True, carried=found.variables
            )
        )
    try:
        yield change("write", "a snapshot, and the bootstrap record", _store, host, servers)
    except (UnreachableError, NotYetError) as error:
        raise KeelError(f"kubeadm's etcd does not answer: {error}. Bring its quorum back, and run again.") from None
    except KeelError:
        yield from rollback.forget(host)
        raise
    yield from handover.start_beside(host, wanted, seconds)
