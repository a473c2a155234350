"""Clients of a fake API server that keep a request open, and the audit log's lines about them."""

import json
import time

from ansible_collections.kubekeel.cluster.plugins.module_utils._core.revocation.authorization import CREDENTIAL_ID
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.revocation.sessions import Connection

LOG = "/var/log/kubekeel/audit.log"


class FakeConnections:
    def __init__(self, machine):
        # This maps each connection to the event of its request.
        self._machine, self.open = machine, {}

    def _log(self, event, stage):
        line = json.dumps({**event, "stage": stage}, separators=(",", ":"))
        self._machine.disk.put(LOG, f"{self._machine.disk.read(LOG)}{line}\n")

    def watch(self, ip, user, groups, *, began, silence=0.01):
        """A client connects, and sends its request after that many seconds."""
        connection, sent = Connection(ip, 40000 + self._machine.world.new_id(), began), began + silence
        self.open[connection] = event = {
            "auditID": str(connection.port),
            "user": {"username": user, "groups": list(groups), "extra": {CREDENTIAL_ID: ["X509SHA256=00"]}},
            "sourceIPs": ["203.0.113.9", ip],
            "requestReceivedTimestamp": time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(sent)) + f"{sent % 1:.6f}Z"[1:],
        }
        self._log(event, "ResponseStarted")
        return connection

    def note_beginnings(self):
        pass

    def listed(self):
        return list(self.open)

    def end(self, connection):
        if connection in self.open:
            self._log(self.open.pop(connection), "ResponseComplete")

    def logged(self, paths, words):
        lines = (line for path in paths for line in self._machine.disk.read(path).splitlines())
        return [line for line in lines if any(word in line for word in words)]
