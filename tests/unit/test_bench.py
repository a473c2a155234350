"""The benchmark's arithmetic and its clock."""

import sys

import pytest

from bench import timing
from bench.results import MET, MISSED, ROWS, UNMEASURED, Results
from harness import lab


def results_of(samples):
    results = Results(ROWS)
    for name, values in samples.items():
        for value in values:
            results.add(name, value)
    return results


@pytest.mark.parametrize(("ours", "verdict"), [([3, 4, 100], MET), ([1, 4.1, 9], MISSED)])
def test_medians_are_compared(ours, verdict):
    assert results_of({"no-change site": ours, "ping": [2, 50, 1]}).verdicts()["no-change site"] == verdict


@pytest.mark.parametrize(("ours", "verdict"), [([20, 25, 35], MET), ([20, 25, 36], MISSED), ([35, 35, 35], MET)])
def test_an_install_is_bounded_in_every_pair(ours, verdict):
    assert results_of({"install": ours, "kubeadm": [50] * 3}).verdicts()["install"] == verdict


def test_one_failed_write_in_any_run_misses():
    assert results_of({"failed writes": [0, 1, 0]}).verdicts()["failed writes"] == MISSED
    assert results_of({"failed writes": [0, 0, 0]}).verdicts()["failed writes"] == MET


def test_nothing_is_met_without_its_measurements():
    verdicts = results_of({"no-change site": [1], "kubeadm": [50]}).verdicts()
    assert set(verdicts.values()) == {UNMEASURED}


def test_the_table_shows_medians_and_ratio():
    table = results_of({"install": [20, 25, 30], "kubeadm": [50] * 3}).table()
    row = "install 25.00 s 3 kubeadm 50.00 s 0.50 (0.40 to 0.60) each <= 0.7 met"
    assert row in [" ".join(line.split()) for line in table.splitlines()]


def test_a_task_lasts_until_the_next_heading():
    lines = [(1, "PLAY [a] **\n"), (2, "TASK [x] **\n"), (3, "ok: [s1]\n"), (4, "TASK [y] **\n"), (9, "PLAY RECAP *\n")]
    assert timing.Timed(10, 0, tuple(lines)).tasks() == [(5, "TASK [y]"), (2, "TASK [x]")]


def test_the_memory_of_descendants_counts(tmp_path):
    holder = "import time; held = b'x' * 2**26; time.sleep(1)"
    timed = timing.run(["sh", "-c", '"$@"; true', "sh", sys.executable, "-c", holder], tmp_path / "log", memory=True)
    assert timed.mebibytes > 64
    assert timed.seconds > 1


def test_a_command_that_fails_gives_no_time(tmp_path):
    with pytest.raises(lab.CommandError, match=r"(?s)exited with 3.*the cause"):
        timing.run([*timing.START_CLOCK, "sh", "-c", "echo the cause; exit 3"], tmp_path / "log")
    assert "the cause" in (tmp_path / "log").read_text()
