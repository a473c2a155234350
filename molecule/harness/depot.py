"""The host `depot`, of the image `services`."""

import types

from . import lab
from .waiting import wait_for

_REGISTRY = """version: 0.1
storage: {filesystem: {rootdirectory: /srv/images}}
http: {addr: ":5443", tls: {certificate: /srv/tls.crt, key: /srv/tls.key}}
auth: {htpasswd: {realm: depot, path: /srv/users}}
"""
_PROXY = """Port 3128
BasicAuth carrier password-of-the-proxy
LogLevel Connect
"""
_START = """set -e
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=depot \
    -addext subjectAltName=DNS:depot -keyout /srv/tls.key -out /srv/tls.crt
htpasswd -Bic /srv/users puller
systemd-run --unit registry -E OTEL_TRACES_EXPORTER=none docker-registry serve /srv/registry.yml
systemd-run --unit proxy tinyproxy -d -c /srv/proxy.conf"""


def start():
    """A registry with a CA of its own that wants a password, and a proxy that wants another."""
    password = 'a "quoted" $word with \\ and %h'
    lab.ssh("depot", "cat >/srv/registry.yml", stdin=_REGISTRY)
    lab.ssh("depot", "cat >/srv/proxy.conf", stdin=_PROXY)
    lab.ssh("depot", _START, stdin=password)
    wait_for("the registry", lambda: lab.ssh("depot", "openssl s_client -connect depot:5443").stdout)
    return types.SimpleNamespace(
        ca=lab.ssh("depot", "cat /srv/tls.crt").stdout,
        login={"username": "puller", "password": password},
        proxy="http://carrier:password-of-the-proxy@depot:3128",
        secrets={"$word with", "password-of-the-proxy"},
        requests=lambda: [
            line.rpartition("): ")[2]
            for line in lab.ssh("depot", "journalctl -u proxy -o cat").stdout.splitlines()
            if "Request (file" in line
        ],
    )
