"""Each file in operations/ describes its playbook. The defaults suit any work on an existing cluster."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from ..module_utils._core.adoption import adopting
from ..module_utils._core.errors import KeelError, refuse_all
from ..module_utils._core.inputs import foreign, scopes
from ..module_utils._core.model.survey import InventoryHost
from ..module_utils._core.rules import planning, preflight
from ..module_utils._core.rules.planning import Draft, Plan
from ._run import Run
from ._selection import Selection

RUN_STATUS = "Next: run status, which shows the cluster's health."


class Operation:
    # A server compares these tokens with the cluster's during the survey.
    surveyed_tokens: ClassVar[tuple[str, ...]] = ("token",)
    # The survey also runs each node's checks.
    checks_nodes: ClassVar[bool] = False
    # The survey also asks each node whether it has the inventory's settings.
    compares_nodes: ClassVar[bool] = False
    inspects_kubeadm: ClassVar[bool] = False
    # Without this, a host whose state is damaged counts as unreachable.
    takes_damaged_hosts: ClassVar[bool] = False
    # An inventory with none of the cluster's groups is taken as a list of servers.
    works_without_groups: ClassVar[bool] = False
    # These decide which of the controller's files are checked before the first change.
    installs: ClassVar[bool] = False
    applies_manifests: ClassVar[bool] = False
    writes_files: ClassVar[bool] = False
    # It moves a version that no variable states to this release's default.
    upgrades: ClassVar[bool] = False
    # An unreachable host fails the run.
    needs_every_host: ClassVar[bool] = False
    # Without a result of one of these types there is nothing to sum up.
    results: ClassVar[tuple[type, ...]] = ()
    # The summary tells which credentials were written.
    exports: ClassVar[bool] = False
    # A read-only operation has the same summary in check mode.
    read_only: ClassVar[bool] = False
    has_cluster: ClassVar[bool] = True
    # The lookup gains these kinds of hosts, and these questions under their functions' names.
    selections: ClassVar[Mapping[str, Selection]] = {}
    # While the plan is this operation's, these take the place of the kinds with their names.
    own_selections: ClassVar[Mapping[str, Selection]] = {}
    questions: ClassVar[tuple[Callable[[Run], Any], ...]] = ()

    def as_seen(self, host: InventoryHost) -> InventoryHost:
        damage = "" if self.takes_damaged_hosts else host.membership.damage
        return replace(host, silence=f"its state is damaged: {damage}; site rebuilds it") if damage else host

    def begin(self, run: Run, host: InventoryHost) -> None:
        """Runs before the play's first host is asked anything."""

    def refused(self, run: Run, hosts: Sequence[InventoryHost], error: KeelError) -> None:
        """Runs if there can be no plan."""

    def variables(self, hosts: Sequence[InventoryHost]) -> scopes.Agreed:
        return scopes.of_run(hosts)

    def secrets(self, plan: Plan) -> tuple[str, ...]:
        """Names the secrets that the run uses, on which all hosts must agree."""
        return ()

    def token_variable(self, plan: Plan) -> str:
        """Names the variable without which the run generates a server token, if there is one."""
        return ""

    def plan(self, draft: Draft) -> Plan:
        """Refuses with all problems at once, those of the draft among them."""
        server = draft.newest_server()
        refuse_all([*draft.problems, *planning.token_problems(server)])
        return draft.for_cluster_of(server)

    def with_files(self, run: Run, plan: Plan, loader: Any) -> Plan:
        """Adds what Ansible's `loader` must read from the controller once for the whole run."""
        return plan

    def serial_problems(self, hosts: Sequence[InventoryHost]) -> list[str]:
        """Applies to an operator's play that `serial` splits into batches."""
        return []

    def check_secrets(self, secret: Callable[[str], str], hosts: Sequence[InventoryHost], plan: Plan) -> None:
        """Refuses secrets that do not suit the plan."""

    def make_plan(
        self, hosts: Sequence[InventoryHost], problems: Sequence[str] = (), unsurveyed: Sequence[InventoryHost] = ()
    ) -> Plan:
        """`hosts` are those of the run and every server of the inventory. The other agents are `unsurveyed`."""
        adopting.check_may_run(type(self).__module__.rpartition(".")[2], hosts)
        plan = self.plan(planning.draft(hosts, unsurveyed, self.variables([*hosts, *unsurveyed]), problems))
        ignored = preflight.by_host(hosts, lambda host: foreign.warnings(host.foreign)) if self.installs else []
        return replace(plan, warnings=(*plan.warnings, *ignored))

    def unconfirmed(self, plan: Plan) -> list[str]:
        """Returns what stops a real run, but not a dry run."""
        return []

    def announcement(self, hosts: Sequence[InventoryHost], plan: Plan) -> list[str]:
        """These lines are shown as they are, before the first change."""
        return []

    def summary(self, run: Run) -> list[str]:
        """Returns the present state and the next step."""
        return [RUN_STATUS]

    def check_mode_notes(self, run: Run) -> list[str]:
        return []

    def unfinished(self, run: Run) -> list[str]:
        """Each line fails the run."""
        return []

    def facts(self, run: Run) -> dict[str, Any]:
        """Returns values for a workflow's later jobs. A true `failed` fails the run."""
        return {}
