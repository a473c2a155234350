"""The record's section on the upgrade that is under way, or on the last one."""

from __future__ import annotations

from dataclasses import dataclass, field

from .stored_settings import Versions

# In the first two phases the control planes try the new binaries, and `held` has passed the trial's gate.
TRYING, HELD = TRIAL = ("trying", "held")
FINISHING, FINISHED = "finishing", "finished"
RETURNING, RETURNED = "returning", "returned"


def minor(version: str) -> str:
    return ".".join(version.split(".")[:2])


@dataclass(frozen=True)
class UpgradeState:
    """The cluster's versions stay the origin's until the upgrade has finished, and are so again once it returns."""

    phase: str = ""
    origin: Versions = field(default_factory=lambda: Versions("", ""))
    target: Versions = field(default_factory=lambda: Versions("", ""))
    # This is the last snapshot that the origin's binaries can open, as `HOST: PATH`.
    snapshot: str = ""
    # The trial's gate passes over these subjects, which were unwell when it began, and over nodes that joined later.
    unwell: tuple[str, ...] = ()
    began: int = 0
    # This says why the trial was taken back unasked.
    failure: str = ""
    # The cluster has had the target's versions, so kubelets may have moved.
    has_finished: bool = False
    # If the upgrade has changed CoreDNS's image, these are the earlier one and the new one.
    coredns_images: tuple[str, ...] = ()

    @property
    def is_on_trial(self) -> bool:
        return self.phase in TRIAL

    @property
    def is_under_way(self) -> bool:
        return self.phase in (*TRIAL, FINISHING, RETURNING)

    @property
    def is_minor(self) -> bool:
        return minor(self.origin.kubernetes) != minor(self.target.kubernetes)

    @property
    def is_past_return(self) -> bool:
        """From here on, a new minor version of Kubernetes or etcd may have stored what the old one cannot read."""
        moves_etcd = minor(self.origin.etcd) != minor(self.target.etcd)
        return self.phase in (FINISHING, FINISHED) and (self.is_minor or moves_etcd)
