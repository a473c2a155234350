"""HAProxy listens on loopback for the API servers and, on a server, for etcd's voting members."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Mapping

from ... import ips, layout
from ...layout import API_CLIENT_FILE, current
from ...model import protocol, roles
from ...model.carried import LOCAL_API
from .. import hardening, templates
from ..component import Component, HealthCheck, Stage, Unit
from ..node_spec import NodeSpec

CONFIG_FILE = "haproxy.cfg"
# A line of the state file for a stopped server of weight 1, whose checks are on and have not run.
_DOWN = "0 api 0 {name} - 0 0 1 1 0 1 0 0 6 0 0 0 - {port} -\n"

_CONFIG = """\
global
  user haproxy
  group haproxy
  maxconn 8000
  nbthread 1
  # After a reload, the old process keeps its connections for this long.
  hard-stop-after 1h
  stats socket {{ layout.BALANCER_SOCKET }} mode 600 level user
  # A new process would otherwise take every server for ready, and spread its first checks over minutes.
  server-state-file {{ layout.BALANCER_STATE }}
  max-spread-checks 10ms

defaults
  mode tcp
  load-server-state-from-file global
  option redispatch 1
  option srvtcpka
  retries 3
  timeout connect 1s
  timeout check 3s
  timeout client 24h
  timeout server 24h
  # Connections to a host that lost power end within seconds.
  srvtcpka-idle 4s
  srvtcpka-intvl 2s
  srvtcpka-cnt 3
  default-server check inter 1s fastinter 250ms downinter 1s fall 2 rise 1 tcp-ut 10s

listen api
  bind {{ layout.LOOPBACK }}:{{ layout.API_BALANCER_PORT }}
{% if has_local_api %}
  bind {{ layout.LOOPBACK }}:{{ layout.API_PORT }}
{% endif %}
  balance leastconn
{% if node.is_server %}
  option httpchk GET /readyz
  http-check expect status 200
{% for server in api_servers %}
  server {{ server.name }} {{ bracketed(server.ip) }}:{{ layout.API_PORT }} check-ssl verify none crt {{ api_client }}
{% endfor %}

listen etcd
  bind {{ layout.LOOPBACK }}:{{ layout.ETCD_BALANCER_PORT }}
  balance leastconn
  option httpchk GET /health?exclude=NOSPACE
  http-check expect status 200
{% if node.has_etcd %}
  # Each check is a write to etcd's log, and this host turns to the others only when its own member fails.
  default-server inter 10s downinter 2s
{% endif %}
{% for server in etcd_servers %}
  server {{ server.name }} {{ bracketed(server.ip) }}:{{ layout.ETCD_PORT }} check-ssl verify none crt {{ etcd_client }}
{% endfor %}
{% else %}
  option tcp-check
  tcp-check connect addr unix@{{ layout.CHECKS_SOCKET }}
  tcp-check send-lf "GET {{ protocol.READY }} HTTP/1.1\\r\\nhost: %[srv_name]\\r\\n\\r\\n"
  tcp-check expect min-recv 12 error-status L7STS status-code res.payload(9,3) rstring "^HTTP/1.. 200"
  # This tries the way to the port. As the last rule, it resets the connection before the API server is handed it.
  tcp-check connect
{% for server in api_servers %}
  server {{ server.name }} {{ bracketed(server.ip) }}:{{ layout.API_PORT }}
{% endfor %}

# A server's join server says whether its API server is ready, at a small part of the cost. If it does not say, the
# same check goes on to the API server, and so do the next ones until the join server is back.
defaults
  mode http
  option redispatch 1
  retries 1
  timeout connect 1s
  timeout client 5s
  # HAProxy must see this run out before the check that waits for it does.
  timeout server 2900ms

frontend checks
  bind unix@{{ layout.CHECKS_SOCKET }} user haproxy mode 600
  use_backend check-%[req.hdr(host)]
{% for server in api_servers %}

backend check-{{ server.name }}
  balance first
  http-reuse always
  retry-on conn-failure empty-response junk-response
  # The request may go out with this node's certificate.
  http-request deny unless METH_GET { url {{ protocol.READY }} }
  option httpchk GET {{ protocol.READY }}
  http-check expect status 200,{{ protocol.NOT_READY.value }},{{ protocol.PORT_CLOSED.value }}
  timeout check 3s
  default-server inter 5m fastinter 5s downinter 5s fall 1 rise 1 error-limit 1 on-error mark-down
  server join {{ bracketed(server.ip) }}:{{ layout.JOIN_PORT }} check observe layer7
  server api {{ bracketed(server.ip) }}:{{ layout.API_PORT }} ssl verify none crt {{ api_client }}
{% endfor %}
{% endif %}
"""


def _files(spec: NodeSpec, certificates: Mapping[str, str]) -> dict[str, str]:
    """The description is a digest of what HAProxy loads, so a running one tells whether it needs a reload."""
    server_list = spec.server_list.including(spec.node)
    text = templates.render(
        _CONFIG,
        layout=layout,
        protocol=protocol,
        bracketed=ips.bracketed,
        node=spec.node,
        has_local_api=spec.config.adopted.get(LOCAL_API) and not spec.node.has_control_plane,
        api_servers=server_list.control_plane,
        etcd_servers=[server for server in server_list.etcd if server.name != spec.node.name],
        api_client=current(API_CLIENT_FILE),
        etcd_client=current("pki/etcd-client.pem"),
    )
    leaves = {API_CLIENT_FILE: "kube-proxy"}
    if spec.node.is_server:
        leaves = {API_CLIENT_FILE: "admin", "pki/etcd-client.pem": "etcd-client"}
    loaded = [text, *(certificates[f"pki/{leaf}.crt"] for leaf in leaves.values())]
    digest = hashlib.sha256("".join(loaded).encode()).hexdigest()[:32]
    return {
        CONFIG_FILE: text.replace("global\n", f"global\n  description {digest}\n", 1),
        **{name: certificates[f"pki/{leaf}.crt"] + certificates[f"pki/{leaf}.key"] for name, leaf in leaves.items()},
    }


def state_for_reload(known: str, config: str) -> str:
    """Adds to HAProxy's view each API server that is new in `config`, as down until a check says otherwise.

    A starting API server leaves a check waiting, and then forbids requests until it has read the cluster's roles.
    """
    listed = re.findall(r"^  server (\S+) ", config.partition("\nlisten api\n")[2].partition("\n\n")[0], re.MULTILINE)
    old = re.findall(r"^\d+ api \d+ (\S+) ", known, re.MULTILINE)
    return known + "".join(_DOWN.format(name=name, port=layout.API_PORT) for name in listed if name not in old)


def _unit(_spec: NodeSpec) -> Unit:
    return Unit(
        "HAProxy, the node's load balancer",
        ("/usr/sbin/haproxy", "-Ws", "-f", current(CONFIG_FILE)),
        directives=(
            *hardening.SANDBOXED,
            "Type=notify",
            "ExecReload=/bin/sh -c 'kill -USR2 $MAINPID'",
            "KillMode=mixed",
            "SuccessExitStatus=143",
        ),
        # HAProxy ends at once, unless a worker hangs. The node has no API meanwhile.
        stop_seconds=5,
    )


COMPONENT = Component(
    "lb",
    runs_on=roles.any_node,
    stage=Stage.BEFORE_API,
    unit=_unit,
    health=HealthCheck(balancer=True),
    disruptive=True,
    files=_files,
    ports=(layout.API_BALANCER_PORT,),
    server_ports=(layout.ETCD_BALANCER_PORT,),
    packages=("haproxy",),
)
