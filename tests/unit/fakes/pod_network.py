"""A host's pod network. Only the real jobs of the sync service bring it up."""

from ansible_collections.kubekeel.cluster.plugins.module_utils._core import ips, layout


class FakePodNetwork:
    def __init__(self, machine):
        self._machine, self.is_cut_off = machine, False
        self.silent_pods, self.detours, self.written_at, self.left = set(), {}, None, []
        self.switches_off, self.dropping_chains, self.sandboxes, self.service_routes = [], [], {}, []
        self.generation = 0
        self.tear_down()

    def tear_down(self):
        # `routes` has the address of the node for each pod range.
        self.port, self.ranges, self.routes, self.has_nat = None, (), {}, False
        self._proxy_without_rules = None

    def flush_rules(self):
        self.has_nat, self._proxy_without_rules = False, self._machine.service("proxy")
        self.generation += 1

    def switched_off(self, families):
        return self.switches_off

    def set_switches(self, families):
        self.switches_off = []

    def bring_up(self, ip, cidrs, shared):
        self.port, self.ranges, self.has_nat = shared.vxlan_port, tuple(cidrs), True

    def device_fault(self):
        return "" if self.port else f"the device {layout.VXLAN_DEVICE} is missing"

    def lacks_addresses(self, cidrs):
        return self.ranges != tuple(cidrs)

    def masquerades(self, families):
        return self.has_nat and set(families) <= set(map(ips.family, self.ranges))

    def route(self, added, removed):
        self.routes = {cidr: ip for cidr, ip in {**self.routes, **added}.items() if cidr not in removed}

    def routed(self):
        return set(self.routes)

    def unreached(self, cidrs):
        return set(cidrs) - set(self.routes)

    def route_services(self, node, cidr):
        self.service_routes.append(cidr)
        return True

    def sandboxes_outside(self, cidrs):
        """Each of `sandboxes` has its range and its address."""
        return {sandbox: ip for sandbox, (cidr, ip) in self.sandboxes.items() if cidr not in cidrs}

    def rules_generation(self):
        return bytes([self.generation])

    def dropping(self, families):
        return self.dropping_chains

    def let_through(self, cidrs):
        was_needed, self.dropping_chains = bool(self.dropping_chains), []
        return was_needed

    def proxy_has_lost_its_rules(self, families):
        return bool(self._proxy_without_rules) and self._proxy_without_rules is self._machine.service("proxy")

    def drop_emptied_proxy_chains(self):
        pass

    def answers(self, pod, name):
        return pod.ip not in self.silent_pods

    def detour(self, detours, families):
        self.detours, self.written_at = detours, self._machine.world.now

    def leave(self, address, pod):
        self.left.append(pod.ip)

    def has_cut_off_pods(self, server, name):
        return self.is_cut_off

    def next_nodes(self, family):
        ring = sorted(self.routes, key=lambda cidr: (cidr < self.ranges[0], cidr))
        return [(f"pods of {self.routes[cidr]}", self.routes[cidr]) for cidr in ring]
