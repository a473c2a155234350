"""Asks kubeadm's programs, before this host has a certificate of ours."""

from __future__ import annotations

import json
import os
import ssl

from ..._core import layout
from ..linux import commands
from ..remote import web
from ..remote.kube import Kube

_PROPERTIES = "ExecStart,Environment,EnvironmentFiles,KillMode,RuntimeDirectory,UnitFileState,ActiveState"
# This is OpenSSL's X509_V_FLAG_NO_CHECK_TIME.
_EVEN_IF_EXPIRED = 0x200000


def _context(authorities: str, pem: str) -> ssl.SSLContext:
    context = web.trusting(authorities)
    context.verify_flags |= _EVEN_IF_EXPIRED
    # The library reads a key only from a path, and an inspection writes no file.
    with os.fdopen(os.memfd_create("key"), "w") as memory:
        memory.write(pem)
        memory.flush()
        context.load_cert_chain(f"/proc/self/fd/{memory.fileno()}")
    return context


class Kubeadm:
    def unit(self, name: str) -> str:
        return commands.attempt("systemctl", "show", f"--property={_PROPERTIES}", "--", name).stdout

    def output(self, *command: str) -> str:
        """Returns "" if the command fails."""
        done = commands.attempt(*command)
        return "" if done.returncode else done.stdout

    def api(self, url: str, authorities: str, pem: str) -> Kube:
        return Kube(direct=(url, _context(authorities, pem)))

    def etcd_peers(self, authorities: str, pem: str) -> list[str]:
        url = f"{layout.url(layout.LOOPBACK, layout.ETCD_PORT)}/v3/cluster/member/list"
        with web.exchange("POST", url, _context(authorities, pem), body=b"{}") as response:
            return [each["peerURLs"][0] for each in json.loads(response.read()).get("members", ())]
