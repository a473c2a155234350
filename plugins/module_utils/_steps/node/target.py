"""The config revision that a node should run."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from ..._core import formats, layout
from ..._core.components import render
from ..._core.components.node_spec import NodeSpec
from ..._core.components.render import Revision
from ..._core.model import settings, state, tokens
from ..._core.model.state import NodeConfig, Peer
from ..._core.pki import node_certificates
from ..._host.etcd.datastore import View
from ..._host.host import Host
from ..._host.linux import facts
from ..._host.store.node_files import NodeState
from .node_request import NodeRequest


def node_config(host: Host, request: NodeRequest, node: Peer, saved: NodeConfig) -> NodeConfig:
    package = request.package or host.disk.link_target(layout.COMMAND)
    config = replace(saved, package=package, salt=saved.salt or tokens.new_secret())
    if request.upgrade is not None:
        config = config.upgraded(node, request.upgrade.component, request.upgrade.version)
    if request.settings is None:
        return config
    node_settings = settings.for_node(node.roles, request.settings)
    return replace(config, settings=node_settings, join_urls=tuple(request.settings.get("join_url", ())))


def node_spec(host: Host, node: Peer, config: NodeConfig, view: View) -> NodeSpec:
    return NodeSpec(node, config, view.record, view.server_list.including(node), facts.of(host, node.ip), view.sealed)


def with_certificates(host: Host, node: Peer, config: NodeConfig, view: View, issued: Mapping[str, str]) -> Revision:
    return render.render(node_spec(host, node, config, view), issued)


def of_server(host: Host, node_state: NodeState, view: View, request: NodeRequest | None = None) -> Revision:
    """It issues the certificates that are due. Without a `request`, the saved settings stay."""
    node, record, now = node_state.node, view.record, host.clock.now()
    config = node_config(host, request, node, node_state.config) if request else node_state.config
    files = {} if request and request.renew else node_certificates.kept(node, record, node_state.files)
    files.update(node_certificates.issue(node_certificates.due(node, record, files, now), record, now))
    s3_keys = node_state.files.get(state.S3_KEYS_FILE, "")
    if request and request.s3_keys.secret:
        s3_keys = formats.dumps(request.s3_keys)
    if config.settings.s3_url and s3_keys:
        files[state.S3_KEYS_FILE] = s3_keys
    return with_certificates(host, node, config, view, files)
