"""The sync service is this list of jobs. Each is handed a `Host`, and reaches nothing past it."""

from __future__ import annotations

import threading

from .._core.errors import KeelError
from .._host.host import Host
from .jobs import (
    backups,
    dns,
    ephemeral,
    following,
    host_settings,
    network,
    package,
    plugin_credentials,
    revocations,
    rollout,
    upkeep,
    watch,
)
from .jobs.job import LOG, Job, Shared

JOBS: tuple[type[Job], ...] = (
    upkeep.Watchdog,
    following.Following,
    revocations.Revocations,
    ephemeral.Departures,
    ephemeral.Return,
    package.Package,
    rollout.Upgrade,
    host_settings.HostSettings,
    upkeep.Connections,
    upkeep.Metrics,
    backups.Snapshots,
    backups.Copies,
    backups.Proofs,
    network.Guard,
    watch.Nodes,
    network.Peers,
    network.Tunnel,
    network.Policies,
    upkeep.PodNetwork,
    plugin_credentials.PluginCredentials,
    upkeep.PowerCut,
    dns.Resolvers,
    dns.Endpoints,
    dns.Failover,
    dns.Spreader,
)


def jobs(host: Host) -> list[Job]:
    shared = Shared(host)
    node, settings = shared.node_state().node, shared.node_state().trust.settings
    return [kind(host, shared) for kind in JOBS if kind.runs_on(node) and kind.is_enabled(settings)]


def main(host: Host) -> None:
    ended = threading.Event()

    def repeat(job: Job) -> None:
        try:
            while True:
                job.rest(job.attempt())
        except Exception:
            LOG.exception("%s has crashed", job.title)
        finally:
            ended.set()

    for job in jobs(host):
        threading.Thread(target=repeat, args=(job,), name=job.title, daemon=True).start()
    ended.wait()
    raise KeelError("One of its jobs has ended; systemd starts this service again.")
