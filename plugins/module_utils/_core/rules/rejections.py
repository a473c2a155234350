"""Finds the settings that a binary rejects by leaving them out, and says how to mend each."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .. import redaction
from ..components.probes import Setting
from ..model.stored_settings import Versions

# The parts of a log line that differ from one start to the next are its time and the ids of processes.
_PASSING = re.compile(r"^[IWEF]\d{4} [\d:.]+ +\d+ \S+\] |\"ts\": ?[^,]+,")
_ERROR = re.compile(r"^(Error|error|panic|[EF]\d{4} |flag provided|invalid )|\"level\":\"(fatal|panic)\"|\"err(or)?\":")
_LONGEST = 400


@dataclass(frozen=True)
class Rejection:
    component: str
    # This is the binary's name and version.
    program: str
    said: str
    # Without a variable, no setting of the operator's is the cause.
    variable: str = ""
    label: str = ""
    # The binary rejects it only while it runs as this minor version.
    only_as: str = ""
    is_running: bool = False
    is_stated: bool = False
    is_adopted: bool = False


def complaint(log: str) -> str:
    """Picks a binary's reason for exiting from its output, in which its usage or a stack may follow."""
    lines = [line for line in log.splitlines() if line.strip()] or ["it exits without a word"]
    line = next((line for line in reversed(lines) if _ERROR.search(line)), lines[-1])
    said = _PASSING.sub("", line).strip()
    if wrapped := re.fullmatch(r'"command failed" err="(.*)"', said):
        said = wrapped[1].replace('\\"', '"')
    return redaction.redacted(said, ())


def _same(one: str, other: str) -> bool:
    """Go lists what it finds in a map in any order."""
    return sorted(re.findall(r"\w+", one)) == sorted(re.findall(r"\w+", other))


def _is_named(setting: Setting, said: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(setting.name)}(?![\w-])", said, re.IGNORECASE))


def names_flag(said: str, command: Sequence[str]) -> bool:
    names = (re.escape(word.partition("=")[0].lstrip("-")) for word in command[1:])
    return bool(re.search(rf"(?<![\w-])--?({'|'.join(names)})(?![\w-])", said))


def culprits(settings: Sequence[Setting], attempt: Callable[[Sequence[Setting]], str]) -> dict[Setting | None, str]:
    """`attempt` starts the binary without some settings, and returns its complaint. None stands for all the rest.

    A binary stops at its first complaint, so each culprit is left out in turn until it starts.
    """
    found: dict[Setting | None, str] = {}
    dropped: list[Setting] = []
    said = attempt(dropped)
    while said:
        rest = [each for each in settings if each not in dropped]
        named = [each for each in rest if _is_named(each, said)]
        for suspect in (*named, *(each for each in rest if each not in named)):
            after = attempt([*dropped, suspect])
            # Of several faults a binary may name any one, so another complaint alone proves nothing.
            if not after or (not _same(after, said) and _is_cured(suspect, named, after)):
                break
        else:
            if not named:
                return {**found, None: said}
            suspect, after = named[0], attempt([*dropped, named[0]])
        found[suspect], said = said, after
        dropped.append(suspect)
    # Each is put back alone, which clears one that was suspected by chance, and gives the others their own words.
    alone = {each: attempt([other for other in dropped if other != each]) for each in dropped if dropped[1:]}
    return {each: said for each, said in alone.items() if said} or found


def _is_cured(suspect: Setting, named: Sequence[Setting], after: str) -> bool:
    """If the complaint names no setting, a new one that names the suspect only says that others need it."""
    return suspect in named if named else not _is_named(suspect, after)


def site(running: Versions, target: Versions) -> str:
    """`site` refuses an inventory that already has the new versions."""
    moved = [name for name in ("kubernetes", "etcd") if getattr(running, name) != getattr(target, name)]
    return " ".join(["site", *(f"-e keel_{name}_version={getattr(running, name)}" for name in moved)])


def _way_out(found: Rejection, site_command: str) -> str:
    variable = f"keel_{found.variable}"
    if not found.variable:
        return "No one setting of yours is the cause. Use a release of this collection that knows that version."
    if found.is_adopted:
        return (
            f"adopt has carried it over. State in {variable} what is to stay, set keel_keep_adopted to false, "
            f"and run `{site_command}`."
        )
    if not found.is_running:
        return f"Remove it from {variable}{' until the upgrade has ended' if found.only_as else ', or correct it'}."
    if not found.is_stated:
        return (
            f"It still runs, though {variable} no longer has it. Run `{site_command}` (with {variable}: {{}} if unset)."
        )
    return f"Remove or replace it in {variable} (leave {{}} if it is the last), and run `{site_command}`."


def problem(found: Rejection, hosts: str, site_command: str) -> str:
    mode = f", as the trial runs it with --emulated-version={found.only_as}," if found.only_as else ""
    what = f"rejects {found.label}" if found.variable else "does not start"
    return f"{hosts}: {found.program}{mode} {what} ({found.said[:_LONGEST]}). {_way_out(found, site_command)}"
