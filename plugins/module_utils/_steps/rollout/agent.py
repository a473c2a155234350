"""An agent takes its turn. The servers and its config revision say how far it is, so it may be killed anywhere."""

from __future__ import annotations

import contextlib
import logging
from dataclasses import replace

from ..._core import formats
from ..._core.components import units
from ..._core.errors import KeelError, RefusedError, UnreachableError, refuse_all
from ..._core.model import protocol
from ..._core.model.rollout import Goal, Question, Reply, Rules, Stage
from ..._core.pki import node_certificates
from ..._core.rules.rejections import Rejection
from ..._host.host import Host
from ..._host.linux import pod_volumes
from ..._host.store import node_files, node_lock, node_package, revisions
from ..._host.store.node_files import NodeState
from .. import executor, fetching, hooks
from ..executor import Step
from ..node import converge, target, upgrade_check
from ..node.gate import Gate
from ..node.wanted import Upgrade, Wanted
from . import taking

_LOG = logging.getLogger(__name__)
_LOCK_SECONDS = 5
_HEARTBEAT_SECONDS = 20
_LONGEST_PROBLEM = 8000


def _runtime(node_state: NodeState, goal: Goal) -> dict[str, str]:
    """A new default of the pause image alone is not worth a drain, and may be out of an air-gapped node's reach."""
    config = node_state.config
    found = goal.runtime_for(formats.plain(config.settings))
    keeps_pause = config.kubelet_version == goal.kubernetes and "pause_image" not in goal.runtime
    return {**found, "pause_image": config.settings.pause_image} if keeps_pause else found


def _has_arrived(host: Host, node_state: NodeState, goal: Goal) -> bool:
    config = node_state.config
    if config.kubelet_version != goal.kubernetes:
        return False
    is_ungated = revisions.is_unverified(host) and not node_package.note(host.disk).is_under_way
    return not is_ungated and _runtime(node_state, goal).items() <= vars(config.settings).items()


def _try_binaries(host: Host, node_state: NodeState, version: str) -> None:
    """The gate would find this too, but only after a drain."""
    present = units.names(node_state.node, node_state.trust.settings)
    components = [name for name in (units.KUBELET, units.PROXY) if name in present]
    wanted = Wanted({"kubernetes_version": version}, package=node_state.config.package)
    outcome = executor.execute(
        upgrade_check.run(host, wanted, components, upgrade_check.Loan("", {}), with_usage=False)
    )
    found = [formats.build(Rejection, each, "A rejection") for each in outcome.values["rejections"]]
    refuse_all(
        [
            f"{each.program} rejects {each.label or 'its settings'} ({each.said}). Put the host in the inventory "
            "and run site with other settings, or replace it from another image."
            for each in found
        ]
    )


def _switch(host: Host, goal: Goal, rules: Rules) -> Step:
    """The caller holds the node lock."""
    if node_package.note(host.disk).is_under_way:
        raise node_lock.NodeBusyError("The trial of the cluster's package comes first.")
    node_state = node_files.require(host)
    wanted = Wanted(
        package=node_state.config.package, upgrade=Upgrade("kubelet", goal.kubernetes, _runtime(node_state, goal))
    )
    certificates = node_certificates.kept(node_state.node, node_state.trust, node_state.files)
    todo = converge.plan(host, target.of_agent(host, node_state, fetching.cached(node_state), certificates, wanted))
    # This runs in the sync service.
    todo = replace(todo, restart=tuple(name for name in todo.restart if name != units.SYNC))
    yield converge.action(host, todo, Gate(rules.health_timeout))
    yield from hooks.after_rendering(host)


class Agent:
    def __init__(self, host: Host) -> None:
        self._host = host
        # This is what the agent has to say with its next question.
        self._told = Question("")

    def _work(self, node_state: NodeState, asker: Question, reply: Reply) -> None:
        host, goal, client = self._host, reply.goal, fetching.program_client(self._host, node_state)

        def heartbeat() -> None:
            with contextlib.suppress(KeelError):
                taking.ask(client, protocol.TURN, replace(asker, goal=goal))

        with host.clock.repeating(_HEARTBEAT_SECONDS, heartbeat):
            if reply.stage is Stage.FETCH or not self._told.has_files:
                variables = {**formats.plain(node_state.config.settings), **_runtime(node_state, goal)}
                images = variables["pause_image"], node_state.trust.settings.coredns_image
                taking.Taker(host, client, asker).take(goal.kubernetes, variables, images, reply.rules.mirror)
                _try_binaries(host, node_state, goal.kubernetes)
                self._told = replace(self._told, has_files=True)
                return
            with node_lock.held(host, seconds=_LOCK_SECONDS):
                _LOG.info("Moving to Kubernetes %s", goal.kubernetes)
                executor.execute(_switch(host, goal, reply.rules))

    def _ask(self) -> Stage | None:
        """Returns None if there is something new to say at once."""
        host, told = self._host, self._told
        node_state = node_files.require(host)
        asker = Question(node_state.node.name, node_files.password(host))
        question = replace(
            told,
            node=asker.node,
            password=asker.password,
            has_arrived=_has_arrived(host, node_state, told.goal),
            filled=pod_volumes.filled(host.disk) if told.has_files else (),
        )
        try:
            reply = taking.ask(fetching.program_client(host, node_state), protocol.TURN, question)
        except RefusedError as error:
            # A removed node that kept asking would have its address barred from joining again.
            _LOG.warning("%s", error)
            return Stage.NONE
        is_new = reply.goal != told.goal
        if is_new or told.problem or reply.stage is Stage.NONE:
            self._told = Question("", goal=reply.goal)
        if reply.stage not in (Stage.FETCH, Stage.SWITCH):
            return None if is_new and reply.stage is Stage.WAIT else reply.stage
        try:
            self._work(node_state, asker, reply)
        except (UnreachableError, node_lock.NodeBusyError):
            raise
        except (KeelError, OSError) as error:
            _LOG.error("The upgrade to Kubernetes %s has failed: %s", reply.goal.kubernetes, error)
            self._told = replace(self._told, problem=str(error)[:_LONGEST_PROBLEM])
        return None

    def go_on(self) -> bool:
        """Goes as far as the servers allow. Returns whether they have nothing more for this node."""
        while (stage := self._ask()) not in (Stage.NONE, Stage.WAIT):
            if stage is not None:
                self._host.clock.sleep(1)
        return stage is Stage.NONE
