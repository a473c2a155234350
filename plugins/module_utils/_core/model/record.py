"""The bootstrap record holds what all servers share, and decides which keys are trusted."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

from ..adoption.section import Adoption
from ..revocation.section import Exposure, Revocation
from .carried import Carried
from .key import Key as Key
from .stored_settings import IN_RECORD_2, IN_RECORD_3, ClusterSettings, Versions
from .upgrade_state import FINISHED, FINISHING, RETURNED, RETURNING, TRIAL, UpgradeState

SERVER, CLIENT, FRONT_PROXY, ETCD = AUTHORITIES = ("server", "client", "front_proxy", "etcd")
SERVICE_ACCOUNT = "service_account"
ENCRYPTION = "encryption"
TOKEN = "token"
ROTATED_BY_DEFAULT = (*AUTHORITIES, SERVICE_ACCOUNT)
PARTS = (*ROTATED_BY_DEFAULT, ENCRYPTION, TOKEN)

# The step `tokens` is the second half of the phase `sign`, and the `un` steps roll back.
STAGE, TRUST, SIGN, TOKENS, RETIRE = "stage", "trust", "sign", "tokens", "retire"
UNSIGN, UNTOKENS, UNTRUST = "unsign", "untokens", "untrust"


@dataclass(frozen=True)
class Rotation:
    id: str = ""
    parts: tuple[str, ...] = ()
    step: str = ""
    # The step began at this generation, so members must confirm it or a later one.
    since: int = 0
    # Every member trusted the new CAs by this time. It is kept only if pods must restart before `sign`.
    trusted_at: int = 0

    @property
    def phase(self) -> str:
        return {TOKENS: SIGN, UNSIGN: "rollback", UNTOKENS: "rollback", UNTRUST: "rollback"}.get(self.step, self.step)


@dataclass(frozen=True)
class Record:
    KIND = "record"

    cluster_id: str
    name: str
    epoch: int
    generation: int
    # Each part has its key and, while it rotates, the next one.
    keys: dict[str, tuple[Key, ...]]
    settings: ClusterSettings = field(default_factory=ClusterSettings)
    versions: Versions = field(default_factory=Versions)
    # Retired server CAs are kept newest first, without their keys.
    lineage: tuple[Key, ...] = ()
    rotation: Rotation = field(default_factory=Rotation)
    finished_rotations: tuple[str, ...] = ()
    # Raising this restarts every kubelet, which is the only way to have it fetch new tokens for its pods.
    pod_token_round: int = 0
    adoption: Adoption = field(default_factory=Adoption, metadata=IN_RECORD_2)
    # This is the epoch in which the cluster was last restored on blank hosts, or 0.
    line: int = field(default=0, metadata=IN_RECORD_3)
    revocations: tuple[Revocation, ...] = field(default=(), metadata=IN_RECORD_3)
    exposures: tuple[Exposure, ...] = field(default=(), metadata=IN_RECORD_3)
    upgrade: UpgradeState = field(default_factory=UpgradeState, metadata=IN_RECORD_3)

    @property
    def version(self) -> tuple[int, int]:
        return self.epoch, self.generation

    @property
    def carried(self) -> Carried:
        return self.adoption.carried()

    @property
    def server_version(self) -> str:
        """Servers run this version of Kubernetes. During an upgrade it is ahead of the cluster's."""
        is_ahead = self.upgrade.phase in (*TRIAL, FINISHING)
        return self.upgrade.target.kubernetes if is_ahead else self.versions.kubernetes

    def of_snapshot(self) -> Record:
        """A snapshot has no upgrade under way, and has the version as which the API servers have stored its data."""
        upgrade = self.upgrade
        if upgrade.phase == FINISHING:
            versions = replace(self.versions, kubernetes=upgrade.target.kubernetes)
            finished = replace(upgrade, phase=FINISHED, target=versions, has_finished=True)
            return replace(self, versions=versions, upgrade=finished)
        if upgrade.phase in (*TRIAL, RETURNING):
            return replace(self, upgrade=replace(upgrade, phase=RETURNED, unwell=(), failure=""))
        return self

    def with_restored_sections(self) -> Record:
        return replace(self, adoption=self.adoption.restored())

    def changed(self, **fields: Any) -> Record:
        return replace(self, generation=self.generation + 1, **fields)

    def trusted(self, part: str) -> tuple[Key, ...]:
        return self.keys[part][:1] if self.rotation.step == STAGE else self.keys[part]

    def signer(self, part: str) -> Key:
        return self.keys[part][-1 if self.rotation.step in (SIGN, TOKENS) else 0]

    def outgoing(self, part: str) -> set[str]:
        """Returns the ids of the keys that are trusted, and sign nothing new."""
        return {key.id for key in self.keys[part]} - {self.signer(part).id}

    def client_bundle(self, part: str) -> str:
        """Leaves the root out, or any sibling CA could issue an administrator."""
        return "".join(key.public for key in self.trusted(part))

    def server_bundle(self, part: str = SERVER) -> str:
        """Includes the root, since some clients insist on a chain that ends at one."""
        keys = self.trusted(part)
        return "".join(dict.fromkeys([*(key.public for key in keys), *(key.chain for key in keys)]))

    def ancestry(self) -> tuple[Key, ...]:
        """Returns the signing server CA, then each one before it."""
        signer, first = self.signer(SERVER), self.keys[SERVER][0]
        return (*((first,) if signer == first else (signer, first)), *self.lineage)

    def presented_chain(self) -> str:
        """This chain follows a serving certificate, so that holders of any earlier CA can verify it."""
        signer = self.signer(SERVER)
        return "".join(key.cross for key in self.ancestry()) + (signer.public + signer.chain if signer.chain else "")

    @property
    def pin(self) -> str:
        """New join tokens pin a CA that verifies servers whether a rotation finishes or is rolled back."""
        signer = self.signer(SERVER)
        return self.keys[SERVER][0].id if signer.cross else signer.id

    def public(self) -> Record:
        keys = {part: tuple(key.without_secret() for key in self.keys[part]) for part in ROTATED_BY_DEFAULT}
        upgrade = replace(self.upgrade, unwell=(), failure="")
        return replace(self, keys=keys, adoption=self.adoption.public(), revocations=(), exposures=(), upgrade=upgrade)
