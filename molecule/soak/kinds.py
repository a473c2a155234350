"""The kinds of fault, by who ends them."""

# The soak ends these after a while.
KILL, POWER_CUT, PARTITION, ONE_WAY, FULL_DISK, BLOCKED_PORT = PASSING = (
    *("controller killed", "power cut", "partition"),
    *("one-way partition", "full disk", "blocked 8473/udp"),
)
# This kills the process that has a snapshot open on a server, and systemd must clear up after it.
KILLED_DRILL = "drill killed"
# The sync service must end this one.
NETWORK = "network setting"
# These stay until a playbook ends them.
STOPPED, HUNG, LOST_FILES, ETCD_DATA, NEW_ADDRESS, FULL_ETCD = LASTING = (
    *("stopped service", "hung service", "lost files"),
    *("etcd data", "new address", "full etcd"),
)

# An operation meets one of the first, and may meet one of the second at the same moment.
INTERRUPTING = (KILL, POWER_CUT, PARTITION, ONE_WAY, FULL_DISK)
BESIDE = (NETWORK, STOPPED, HUNG, LOST_FILES, ETCD_DATA)
AT_REST = (*(kind for kind in PASSING if kind != KILL), NETWORK, *LASTING)
# The cluster can bear one of these at a time: each needs the other servers' quorum for its repair.
GRAVE = (LOST_FILES, ETCD_DATA, NEW_ADDRESS, FULL_ETCD)
OF_SERVERS = (ETCD_DATA, FULL_ETCD)

SERVER_UNITS = ("etcd", "apiserver", "controller-manager", "scheduler", "join")
_UNITS = (*SERVER_UNITS, "kubelet", "containerd", "lb", "proxy")
DETAILS = {
    ONE_WAY: ("inward", "outward"),
    NETWORK: ("rules flushed", "forwarding off", "device down", "forwarding dropped"),
    STOPPED: (*_UNITS, "sync"),
    # systemd itself restarts a sync service that hangs.
    HUNG: _UNITS,
    LOST_FILES: ("/etc/kubekeel/current", "/etc/kubekeel", "/var/lib/kubekeel/node.json", "/var/lib/kubekeel/password"),
    ETCD_DATA: ("lost", "damaged"),
}
