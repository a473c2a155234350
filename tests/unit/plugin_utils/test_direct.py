"""The roles' tasks start the node package without AnsiballZ. These run the real command on this machine."""

import subprocess
from types import SimpleNamespace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.plugin_utils import _direct, _node_package

# The error for a bad URL has these words.
SECRET = "other scheme"


class Action:
    """`around` is a shell command in which {} stands for the real one."""

    def __init__(self, around="{}", *, is_piped=True, **task):
        self._task = SimpleNamespace(
            **{"check_mode": True, "diff": False, "no_log": True, "async_val": 0, "delegate_to": None, **task}
        )
        self._around, self._is_pipelining_enabled = around, lambda _style: is_piped

    def _compute_environment_string(self):
        return ""

    def _low_level_execute_command(self, command, in_data):
        self.command = command
        done = subprocess.run(self._around.replace("{}", command), shell=True, input=in_data, capture_output=True)
        return {"rc": done.returncode, "stdout": done.stdout.decode(), "stderr": done.stderr.decode()}


def run(action, package=b"", module="node_check", **arguments):
    return _direct.run(action, module, {"package": _node_package.path(), **arguments}, {}, package)


def test_a_host_asks_for_the_package_and_checks_the_copy():
    assert run(Action("echo Welcome; {}; echo Bye"))["package_missing"]
    assert "arrived cut short" in run(Action(), _node_package.content()[:1000])["msg"]


def test_a_secret_is_neither_in_the_command_nor_in_the_result():
    action = Action()
    result = run(action, _node_package.content(), "join", s3_secret_key=SECRET, urls=["ftp://s1"])
    assert "The option urls" in result["msg"]
    assert "(hidden)" in result["msg"]
    assert SECRET not in action.command + str(result)


def test_options_are_checked_as_the_module_would():
    with pytest.raises(KeelError, match="no_such_option"):
        run(Action(), no_such_option=1)


def test_a_module_that_dies_fails_its_task():
    result = run(Action("echo 'No Python' >&2; exit 127"))
    assert (result["failed"], result["rc"], result["module_stderr"]) == (True, 127, "No Python\n")


def test_a_host_cannot_steer_the_controller():
    result = run(Action("""echo '{"changed": true, "ansible_facts": 1, "add_host": 1, "_ansible_no_log": false}'"""))
    assert set(result) == {"changed", "invocation"}


@pytest.mark.parametrize(
    ("action", "python", "expected"),
    [
        (Action(), "/usr/bin/python3", True),
        (Action(), "/opt/python", False),
        (Action(is_piped=False), "/usr/bin/python3", False),
        (Action(async_val=60), "/usr/bin/python3", False),
    ],
)
def test_the_operators_choices_keep_the_module(action, python, expected):
    assert _direct.is_possible(action, {"ansible_python_interpreter": python}) is expected
