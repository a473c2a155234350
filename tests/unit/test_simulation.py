"""A few hundred seeds of the simulation, and proof that it finds faults."""

import functools
import os
import subprocess
import sys

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import flags
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import state
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.etcd import etcd_start
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.join import server
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.rotation import reencryption
from builders import REPOSITORY
from fakes import memo
from simulation import faults, story, upgrades

SEEDS = range(200)


def play(seed, kind=None):
    log = []
    try:
        with memo.remembering():
            story.play(seed, log, kind)
    except Exception as error:
        error.add_note("\n".join(log))
        raise
    return log


@pytest.mark.parametrize("seed", [*SEEDS[:100], *(pytest.param(each, marks=pytest.mark.slow) for each in SEEDS[100:])])
def test_every_promise_holds(seed):
    assert play(seed)


@pytest.mark.parametrize("kind", upgrades.KINDS)
@pytest.mark.parametrize("fault", [pytest.param(faults.KILL_RUN, marks=pytest.mark.slow), faults.POWER_CUT])
def test_every_promise_holds_in_each_phase_of_an_upgrade(kind, fault, monkeypatch):
    monkeypatch.setattr(faults, "KINDS", (fault,))
    assert play(upgrades.KINDS.index(kind) * 8, kind)


def test_a_seed_always_tells_the_same_story():
    assert play(7) == play(7)


def test_make_soak_runs_a_seed_by_itself():
    environment = {**os.environ, "PYTHONPATH": "tests/unit:tests:molecule"}
    command = [sys.executable, "-m", "simulation", "--seeds", "1", "--first", "36"]
    done = subprocess.run(command, cwd=REPOSITORY, env=environment, capture_output=True, text=True)
    assert "1 seeds, 0 failed" in done.stdout, done.stderr


def find(broken_promise):
    with pytest.raises(AssertionError, match=broken_promise):
        for seed in SEEDS:
            play(seed)


def test_it_finds_a_member_that_may_start_without_its_data(monkeypatch):
    require_data = etcd_start.require_data

    def only_on_the_first_member(host, identity):
        if identity.origin != state.JOINED:
            require_data(host, identity)

    monkeypatch.setattr(etcd_start, "require_data", only_on_the_first_member)
    monkeypatch.setattr(server, "_guard_etcd_data", lambda host, node_state: ())
    # The clusters that other seeds start from were built with the guard.
    monkeypatch.setattr(story.clusters, "_built", functools.cache(story.clusters._built.__wrapped__))
    # With all kinds of fault, the search takes a minute.
    monkeypatch.setattr(faults, "KINDS", (faults.LOST_DATA, faults.PARTITION))
    find("votes again under its old id|lacks an acknowledged write")


def test_it_finds_a_trial_that_does_not_emulate(monkeypatch):
    monkeypatch.setattr(flags, "emulation", lambda spec: {})
    with pytest.raises(AssertionError, match=r"runs 1.33.4 on data that 1.34 has written"):
        play(1, upgrades.Rollback)


def test_it_finds_a_secret_that_counts_as_rewritten_after_a_404(monkeypatch):
    def rewrite_and_believe_it(host, api, find, held, left):
        for secret in left:
            reencryption._rewrite(api, secret)

    monkeypatch.setattr(reencryption, "_rewrite_all", rewrite_and_believe_it)
    find("has dropped a key that is needed")
