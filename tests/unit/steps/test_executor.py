import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError, UnreachableError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.outcome import Change
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.executor import (
    Action,
    Report,
    Then,
    change,
    execute,
    retrying,
)
from fakes.world import FakeClock, World


def fail():
    raise UnreachableError("no answer")


@pytest.mark.parametrize(("check_mode", "applied"), [(False, ["a"]), (True, [])])
def test_both_modes_report_a_change_and_only_one_makes_it(check_mode, applied):
    done = []

    def step():
        yield change("write", "a", done.append, "a")
        yield Report({"value": 1}, ["careful"])
        yield Report({"value": 2}, ["careful"])

    outcome = execute(step(), check_mode=check_mode)
    assert (outcome.changes, outcome.values, outcome.warnings) == ((Change("write", "a"),), {"value": 2}, ("careful",))
    assert done == applied


@pytest.mark.parametrize(("check_mode", "target"), [(False, "real"), (True, "expected")])
def test_a_step_that_needs_earlier_changes_is_not_planned_in_check_mode(check_mode, target):
    planned = []

    def later(name):
        planned.append(name)
        yield Change("write", name)

    def step():
        yield Then(lambda: later("real"), lambda: later("expected"))

    assert execute(step(), check_mode=check_mode).changes == (Change("write", target),)
    assert planned == [target]


def test_an_actions_error_is_raised_in_its_step_and_its_change_is_not_reported():
    def step():
        try:
            yield change("write", "a", fail)
        except KeelError as error:
            yield Report(warnings=[str(error)])

    outcome = execute(step())
    assert (outcome.changes, outcome.warnings) == ((), ("no answer",))


def test_a_step_is_planned_anew_for_each_attempt_until_its_deadline():
    world, attempts = World(), []

    def step():
        attempts.append(world.now)
        yield Action(fail)

    with pytest.raises(UnreachableError):
        execute(retrying(FakeClock(world), step, UnreachableError, 10, pause=5))
    assert [each - attempts[0] for each in attempts] == [0, 5, 10]
