from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..._core import formats, ips, layout, releases
from ..._core.components import render
from ..._core.components.node_spec import NodeSpec
from ..._core.components.render import Revision
from ..._core.components.services import containerd
from ..._core.model import carried, settings, state, tokens
from ..._core.model.state import NodeConfig, Peer
from ..._core.pki import node_certificates
from ..._core.rules import runtimes
from ..._host.etcd.datastore import View
from ..._host.host import Host
from ..._host.linux import facts, runtime, runtime_copies
from ..._host.store import programs
from ..._host.store.node_files import NodeState
from .. import hooks
from ..network import service_ranges
from .wanted import Wanted


def _pause_image(config: NodeConfig, *, keep: bool) -> str:
    """A new default may be out of an air-gapped node's reach, so only an upgrade moves to it."""
    saved = config.settings.pause_image
    if keep and saved in [each.pause_image for each in releases.TABLE]:
        return saved
    return releases.of(config.kubelet_version).pause_image


def _outside_inputs(host: Host, saved: NodeConfig) -> str:
    """A change of the result restarts containerd: for its drop-ins, or for an update of its package.

    The mark of the last update stays, so an update that a boot has taken up already restarts nothing.
    """
    update = runtime_copies.outdated_since(host.disk) or saved.drop_ins.partition("+")[2]
    return runtime.drop_ins_digest(host.disk) + (f"+{update}" if update else "")


def _stated_config(host: Host, wanted: Wanted, node: Peer, saved: NodeConfig) -> NodeConfig:
    package = wanted.package or host.disk.link_target(layout.COMMAND)
    config = replace(saved, package=package, salt=saved.salt or tokens.new_secret())
    if (upgrade := wanted.upgrade) is not None:
        config = config.upgraded(node, upgrade.component, upgrade.version)
        if upgrade.runtime is not None:
            is_carried = config.settings.pause_image == config.adopted.get("pause_image")
            pause_image = config.settings.pause_image if is_carried else _pause_image(config, keep=False)
            moved = {"pause_image": pause_image, **upgrade.runtime}
            config = replace(config, settings=settings.overlay(config.settings, moved))
    if (control_plane := wanted.control_plane) is not None:
        config = config.upgraded(node, "control_plane", control_plane.version, control_plane.emulates)
    if wanted.settings is None:
        return config
    stated = {**config.settings.runtime, **carried.beneath(config.adopted, wanted.settings)}
    # A node's settings name no package while it is blank, or after they were lost.
    if node.runs_pods and not (saved.package and host.disk.exists(layout.current(containerd.CONFIG_FILE))):
        stated = {**stated, **runtimes.of_new_node(programs.whole(host.disk), config.kubelet_version, stated)}
    stated = {**stated, **dict.fromkeys(settings.RUNTIME, ""), **settings.runtime_of(stated)}
    if "pause_image" not in stated and node.runs_pods:
        stated["pause_image"] = _pause_image(config, keep=bool(saved.package))
    own = settings.for_node(node.roles, stated)
    is_proxied = bool(node.runs_pods and own.http_proxy and saved.package)
    return replace(
        config,
        settings=own,
        service_ranges=service_ranges.added_ranges(host.kube.as_kube_proxy(), saved.service_ranges)
        if is_proxied
        else (),
        join_urls=tuple(stated.get("join_url", ())),
        drop_ins=_outside_inputs(host, saved) if node.runs_pods else "",
    )


def node_config(host: Host, wanted: Wanted, node: Peer, saved: NodeConfig) -> NodeConfig:
    return hooks.fitted(host, node, _stated_config(host, wanted, node, saved), wanted)


def node_spec(host: Host, node: Peer, config: NodeConfig, view: View) -> NodeSpec:
    found = facts.of(host, ips.of_family(node.ips, ips.family(view.record.settings.api_vip)))
    found = replace(found, registries=runtime.registries(host.disk, config.settings))
    return NodeSpec(node, config, view.record, view.server_list.including(node), found, view.sealed)


def with_certificates(host: Host, node: Peer, config: NodeConfig, view: View, issued: Mapping[str, str]) -> Revision:
    return render.render(node_spec(host, node, config, view), issued)


def of_agent(host: Host, node_state: NodeState, view: View, issued: Mapping[str, str], wanted: Wanted) -> Revision:
    node = node_state.node
    return with_certificates(host, node, node_config(host, wanted, node, node_state.config), view, issued)


def of_server(host: Host, node_state: NodeState, view: View, wanted: Wanted | None = None) -> Revision:
    """It issues the certificates that are due. Without `wanted`, the saved settings stay."""
    node, record, now = node_state.node, view.record, host.clock.now()
    config = node_config(host, wanted, node, node_state.config) if wanted else node_state.config
    files = {} if wanted and wanted.renew else node_certificates.kept(node, record, node_state.files)
    files.update(node_certificates.issue(node_certificates.due(node, record, files, now), record, now))
    s3_keys = node_state.files.get(state.S3_KEYS_FILE, "")
    if wanted and wanted.s3_keys.secret:
        s3_keys = formats.dumps(wanted.s3_keys)
    if config.settings.s3_url and s3_keys:
        files[state.S3_KEYS_FILE] = s3_keys
    return with_certificates(host, node, config, view, files)
