import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import backends


def having_seen_it_up():
    sick = backends.SickServers()
    sick.to_leave([backends.Backend("api", "s1", "UP", "L7OK")], -1)
    return sick


def moments_of_leaving(states, other="UP", sick=None):
    """`states` has the status and the last check of s1 for each second."""
    sick = sick or having_seen_it_up()
    texts = (f"# pxname,svname,status,check_status,\napi,s1,{each},\napi,s2,{other},L7OK,\n\n" for each in states)
    return [second for second, text in enumerate(texts) if sick.to_leave(backends.parse(text), second)]


def test_a_server_that_stops_gracefully_keeps_its_connections():
    assert moments_of_leaving(["UP,L7OK", "UP 1/2,L7STS", *["DOWN,L7STS"] * 3, *["DOWN,L4CON"] * 20]) == []


def test_a_server_that_is_starting_keeps_the_connections_of_hosts_that_see_it_ready_first():
    restart = ["DOWN,L4CON"] * 2 + ["DOWN,L7STS"] * 10
    assert moments_of_leaving(restart) == []
    assert moments_of_leaving([*restart, "UP,L7OK", *["DOWN,L7STS"] * 4]) == [16]


@pytest.mark.parametrize(("check", "moments"), [("L7STS", [3, 8]), ("* L6TOUT", [3, 8]), ("L7TOUT", [0, 5])])
def test_one_that_keeps_failing_is_left(check, moments):
    assert moments_of_leaving([f"DOWN,{check}"] * 10) == moments


@pytest.mark.parametrize("check", ["L7STS", "L6TOUT", "L7TOUT"])
def test_one_that_is_down_at_the_first_look_gets_time_to_start(check):
    assert moments_of_leaving([f"DOWN,{check}"] * 36, sick=backends.SickServers()) == [30, 35]


def test_a_look_without_an_answer_forgets_nothing():
    sick = having_seen_it_up()
    assert moments_of_leaving(["DOWN,L4CON"], sick=sick) == sick.to_leave([], 0) == []
    assert moments_of_leaving(["DOWN,L7STS"] * 40, sick=sick) == []


def test_a_recovery_starts_the_time_anew():
    assert moments_of_leaving((["DOWN,L7STS"] * 3 + ["UP,L7OK"]) * 4) == []


def test_none_is_left_while_no_other_is_up():
    assert moments_of_leaving(["DOWN,L7TOUT"] * 10, other="DOWN") == []


def test_one_failed_check_makes_it_look_more_often():
    steady, failing = (backends.Backend("api", "s1", status, "L7OK") for status in ("UP", "UP 1/2"))
    assert backends.pause([steady, failing]) < backends.pause([steady, steady])


@pytest.mark.parametrize(
    ("code", "milliseconds", "moments"),
    [(424, 90, [3, 8]), (504, 2900, [0, 5]), (503, 2001, [0, 5]), (503, 1001, []), (410, 90, [])],
    ids=["not ready", "hung", "no host", "refused twice", "closed, as its join server says"],
)
def test_an_agents_check_is_read_by_its_status(code, milliseconds, moments):
    text = (
        "# pxname,svname,status,check_status,check_code,check_duration,\n"
        f"api,s1,DOWN,L7STS,{code},{milliseconds},\napi,s2,UP,L4OK,,0,\ncheck-s1,join,DOWN,L7TOUT,,3000,\n"
    )
    found, sick = backends.parse(text), having_seen_it_up()
    assert [each.server for each in found] == ["s1", "s2"]
    assert [second for second in range(10) if sick.to_leave(found, second)] == moments
