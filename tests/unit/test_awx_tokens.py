"""Neither awx/setup.yml nor the commands in docs/awx.md may lose a token."""

import json
import os
import re
import runpy
import subprocess
import sys
import textwrap

import pytest
from ansible.parsing.splitter import parse_kv
from builders import REPOSITORY

PROJECT = REPOSITORY / "awx"
_STANDIN = runpy.run_path(str(REPOSITORY / "molecule/packaging/tests/awx_standin.py"))
Awx, id_of = _STANDIN["Awx"], _STANDIN["id_of"]
OLD, NEW, OTHER = (f"0123456789abcdef-{word}" for word in ("old", "new", "other"))
NAME = "production: token"
ROTATING = {"token": OLD, "new_token": NEW}


@pytest.mark.parametrize(
    ("stored", "token"),
    [(ROTATING, OLD), ({"token": NEW}, OLD), (ROTATING, OTHER)],
    ids=["the same token", "a stale token", "another cluster's token"],
)
def test_a_later_run_leaves_the_credential_and_says_so(tmp_path, stored, token):
    awx = Awx(PROJECT, tmp_path, token=token, credentials={NAME: stored})
    assert awx.credentials == {NAME: stored}
    assert "KUBEKEEL_TOKEN was not stored" in awx.output
    assert token not in awx.output


@pytest.mark.parametrize("replace", [False, True])
def test_a_second_cluster_gets_its_own_credential(tmp_path, replace):
    settings = {"kubekeel_inventory": "staging", "kubekeel_replace_token": replace}
    awx = Awx(PROJECT, tmp_path, token=OTHER, credentials={NAME: ROTATING}, **settings)
    assert awx.credentials == {NAME: ROTATING, "staging: token": {"token": OTHER}}
    assert "was not stored" not in awx.output


def test_each_replacement_keeps_a_copy_with_both_tokens(tmp_path):
    credentials = {NAME: ROTATING}
    for token in (OTHER, NEW):
        awx = Awx(PROJECT, tmp_path, token=token, credentials=credentials, kubekeel_replace_token="true")
        credentials = awx.credentials
        assert credentials[NAME] == {"token": token}
        assert not any(each in awx.output for each in (OLD, NEW, OTHER))
    assert [credentials[name] for name in sorted(credentials)] == [{"token": NEW}, ROTATING, {"token": OTHER}]
    ids = [str(id_of("credentials", "Default", name)) for name in ("production-ssh", NAME)]
    assert all(template["credentials"] == ids for template in awx.templates.values())


def test_nothing_is_replaced_if_the_copy_was_not_made(tmp_path):
    before = {NAME: ROTATING, "taken": {"token": OTHER}}
    settings = {"kubekeel_replace_token": True, "token_copy": "taken"}
    awx = Awx(PROJECT, tmp_path, token=NEW, credentials=before, fails=True, **settings)
    assert awx.credentials == before


def test_a_replacement_needs_a_token(tmp_path):
    awx = Awx(PROJECT, tmp_path, token=" \n", credentials={NAME: ROTATING}, fails=True, kubekeel_replace_token=True)
    assert "KUBEKEEL_TOKEN is empty" in awx.output
    assert awx.calls == []


_PLAYBOOK_STUB = """
import json, os, sys
with open(os.environ["CALLS"], "a") as stream:
    print(json.dumps([os.environ["KUBEKEEL_TOKEN"], sys.argv[1:]]), file=stream)
"""


class Terminal:
    """Pastes the page's shell blocks, each into a new shell."""

    def __init__(self, directory, shell):
        self.home, self.programs, self._calls = directory / "my home", directory / "bin", directory / "calls"
        self._shell = shell
        self.home.mkdir()
        self.programs.mkdir()
        self.install("ansible-playbook", f"#!{sys.executable}{_PLAYBOOK_STUB}")

    def install(self, name, text):
        (self.programs / name).write_text(text)
        (self.programs / name).chmod(0o755)

    def paste(self, heading, cluster="production", rotation="2027-q1"):
        """The token and variables of each call of setup.yml."""
        section = (REPOSITORY / "docs/awx.md").read_text().split(f"# {heading}\n")[1]
        block = textwrap.dedent(re.search(r"```sh\n(.*?) *```", section, re.DOTALL)[1])
        block = block.replace("=production", f"='{cluster}'").replace("=2027-q1", f"={rotation}")
        self._calls.write_text("")
        env = {"HOME": str(self.home), "PATH": f"{self.programs}:{os.environ['PATH']}", "CALLS": str(self._calls)}
        subprocess.run([self._shell, "-c", block], cwd=self.home, env=env, umask=0o022, check=False)
        calls = [json.loads(line) for line in self._calls.read_text().splitlines()]
        return [(token, parse_kv(" ".join(each for each in words if "=" in each))) for token, words in calls]

    def files(self):
        paths = [path for path in self.home.rglob("*") if path.is_file()]
        assert all(path.stat().st_mode & 0o777 == 0o600 for path in paths)
        return {path.name: path.read_text().strip() for path in paths}


@pytest.fixture(params=["sh", "bash"])
def terminal(request, tmp_path):
    return Terminal(tmp_path, request.param)


def test_the_page_gives_each_cluster_its_own_token_file(terminal):
    ((first, first_settings),) = terminal.paste("Setting up")
    ((second, second_settings),) = terminal.paste("Setting up", "staging east")
    assert first != second
    assert sorted(terminal.files().values()) == sorted([first, second])
    assert first_settings == {"kubekeel_inventory": "production"}
    assert second_settings == {"kubekeel_inventory": "staging east"}


def test_pasting_the_setup_twice_keeps_the_token(terminal):
    ((token, settings),) = terminal.paste("Setting up")
    assert re.fullmatch("[0-9a-f]{48}", token)
    assert terminal.paste("Setting up") == [(token, settings)]
    assert list(terminal.files().values()) == [token]


def test_the_empty_file_of_a_failed_attempt_is_filled(terminal):
    terminal.install("openssl", "#!/bin/sh\nexit 1\n")
    terminal.paste("Setting up")
    (terminal.programs / "openssl").unlink()
    ((token, _),) = terminal.paste("Setting up")
    assert token
    assert list(terminal.files().values()) == [token]


def test_the_pages_rotations_keep_every_token(terminal):
    tokens = []
    for cluster in ("production", "staging"):
        tokens += [token for token, _ in terminal.paste("Setting up", cluster)]
        for rotation in ("2027-q1", "2027-q2"):
            for _ in range(2):
                assert terminal.paste("The server token", cluster, rotation) == []
                (new,) = set(terminal.files().values()) - set(tokens)
            settings = {"kubekeel_inventory": cluster, "kubekeel_replace_token": "true"}
            assert terminal.paste("Replacing the stored token", cluster, rotation) == [(new, settings)]
            tokens.append(new)
    assert sorted(terminal.files().values()) == sorted(tokens)


def test_the_page_does_not_write_over_a_kubeconfig(terminal):
    for text in ("first", "second"):
        terminal.install("ssh", f"#!/bin/sh\necho {text}\n")
        terminal.paste("Getting files out")
    assert list(terminal.files().values()) == ["first"]
