"""A host's tables, its sandboxes, and the socket on which its sync service answers."""

from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError, UnreachableError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.network.guard import Forwarding
from ansible_collections.kubekeel.cluster.plugins.module_utils._node.jobs import network


class FakePodGuard:
    def __init__(self, machine):
        self._machine, self.transactions, self.counts = machine, 0, {"ingress": 0, "trial": 0}
        self._is_asking = False
        self.tear_down()

    def tear_down(self):
        # `leased` has the sandbox of each address, and `results` the holder that containerd keeps for a sandbox.
        self.tables, self.leased, self.results, self.mtu = {}, {}, {}, None

    def generation(self):
        return self.transactions

    def write(self, old, new):
        if any(self.tables.get(name) != table for name, table in old.items()):
            raise KeelError("`nft -f -` failed: No such file or directory")
        self.tables, self.transactions = dict(new), self.transactions + 1

    def are_whole(self, wanted):
        return self.tables == wanted

    def dropped(self):
        return self.counts

    def hold_backstop(self, families):
        pass

    def leases(self):
        return self.leased

    def recorded(self, sandbox):
        return self.results.get(sandbox)

    def fit(self, holders, mtu):
        self.mtu = mtu

    def forwarding(self, families, node_ips):
        return Forwarding()

    def serve(self, handle):
        pass

    def ask(self, request):
        """A real service always has a question open at a server. This one asks when it is asked."""
        service = self._machine.service(units.SYNC)
        if not service or service.is_idle:
            raise UnreachableError("the service kubekeel-sync does not answer")
        job = service.jobs[network.Policies]
        # Two runs may ask at once, and the job's lock would block the one thread that they share here.
        if not self._is_asking:
            self._is_asking = True
            try:
                job.attempt()
            finally:
                self._is_asking = False
        return job._shared.admission.answer(request)
