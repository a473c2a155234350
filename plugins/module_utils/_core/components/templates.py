"""Jinja2 templates. They are Python strings because Ansible ships nothing else with a module."""

from __future__ import annotations

import functools
from typing import Any

UNIT = """\
[Unit]
Description={{ unit.description }}
Wants=network-online.target
After=network-online.target{% for name in after %} {{ name }}{% endfor +%}
StartLimitIntervalSec=0

[Service]
ExecStart={{ command | join(' \\\\\\n  ') }}
{% for name, value in directives.items() %}
{{ name }}={{ value }}
{% endfor %}

[Install]
WantedBy=multi-user.target
"""

HAPROXY = """\
global
  user haproxy
  group haproxy
  maxconn 8000
  nbthread 1
  stats socket {{ layout.BALANCER_SOCKET }} mode 600 level user

defaults
  mode tcp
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
  balance leastconn
  option httpchk GET /readyz
  http-check expect status 200
{% for server in api_servers %}
  server {{ server.name }} {{ server.ip }}:{{ layout.API_PORT }} check-ssl verify none
{% endfor %}
{% if node.is_server %}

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
  server {{ server.name }} {{ server.ip }}:{{ layout.ETCD_PORT }} check-ssl verify none crt {{ etcd_client }}
{% endfor %}
{% endif %}
"""

CONTAINERD = """\
version = 2

[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{{ pause_image }}"
  restrict_oom_score_adj = {{ facts.in_container | lower }}

[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "{{ layout.CNI_PLUGINS }}"
  conf_dir = "/etc/cni/net.d"

[plugins."io.containerd.grpc.v1.cri".registry]
  config_path = "{{ registries }}"
{% for registry, login in logins | dictsort %}

[plugins."io.containerd.grpc.v1.cri".registry.configs.{{ quoted(registry) }}.auth]
  username = {{ quoted(login.username) }}
  password = {{ quoted(login.password) }}
{% endfor %}

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"

[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
  SystemdCgroup = true
"""

KEEPALIVED = """\
global_defs {
  enable_script_security
  script_user root
  vrrp_version 3
}

vrrp_script api {
  script "{{ layout.PYTHON }} -I -S {{ layout.current('api-ready.py') }}"
  interval 1
  timeout 3
  fall 2
  rise 1
  init_fail
}

vrrp_instance api {
  state BACKUP
  nopreempt
  interface {{ facts.device }}
  mcast_src_ip {{ node.ip }}
  virtual_router_id {{ router_id }}
  advert_int 0.5
  virtual_ipaddress {
    {{ vip }}/32
  }
  track_script {
    api
  }
}
"""

# keepalived runs this every second, so it asks HAProxy, which already knows, and loads no TLS library.
API_READY = """\
import socket
import sys

with socket.socket(socket.AF_UNIX) as balancer:
    balancer.connect("{{ layout.BALANCER_SOCKET }}")
    balancer.sendall(b"show stat api 4 -1\\n")
    rows = [line.split(",") for line in balancer.makefile()]
sys.exit(not any(row[1:2] == ["{{ node.name }}"] and row[17].startswith("UP") for row in rows))
"""

COREFILE = """\
.:1053 {
    errors
    health {
        lameduck 5s
    }
    ready
    kubernetes {{ domain }} in-addr.arpa ip6.arpa {
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
        ttl 30
    }
    prometheus :9153
{% if forward %}
    forward . /etc/resolv.conf
{% endif %}
    cache 30
    reload
    loadbalance
}
"""


@functools.cache
def _compiled(template: str) -> Any:
    # Imported here, so that a dry run can plan for a host that has no Jinja2 yet.
    import jinja2

    return jinja2.Template(template, undefined=jinja2.StrictUndefined, trim_blocks=True, keep_trailing_newline=True)


def render(template: str, **context: Any) -> str:
    return str(_compiled(template).render(**context))
