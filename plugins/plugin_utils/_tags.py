"""--tags and --skip-tags pick parts of the playbook site. Every other playbook runs whole, or not at all.

Ansible cannot leave a part out by itself, since all parts need the survey, and one task applies several. So each task
of site has the tags of the parts that are not skipped, and the plan leaves out the work of those that are not picked.
No task that changes anything has the tag `always`, or an operator could not keep an imported playbook from running.
"""

from __future__ import annotations

from pathlib import Path

from ansible import constants, context

from ._run import Run

CHARTS, MANIFESTS, NODES = PARTS = ("charts", "manifests", "nodes")
IN_PART = "site_in_part"
_PLAYBOOKS = Path(__file__).parents[2] / "playbooks"


def _given(run: Run) -> tuple[set[str], set[str]]:
    """The playbook restore imports site, and sets _site_is_whole."""
    if run.flag("_site_is_whole"):
        return {"all"}, set()
    return set(run.option("ansible_run_tags") or ["all"]), set(run.option("ansible_skip_tags") or ())


def skipped_parts(run: Run) -> list[str]:
    """A tag of the operator's own, on an import of site, picks every part."""
    picked, skipped = _given(run)
    picks_some = picked.intersection(PARTS) and not picked & {"all", "tagged"}
    return [part for part in PARTS if part in skipped or (picks_some and part not in picked)]


def tags_of_site(run: Run) -> list[str]:
    if run.flag("_site_is_whole"):
        return []
    return [part for part in PARTS if part not in _given(run)[1]] or list(PARTS)


def operation_of_site(run: Run) -> str:
    return IN_PART if NODES in skipped_parts(run) else "site"


def _lone_playbook(run: Run) -> str:
    """Names our playbook if it is all that runs. Among other plays, a tag that we do not know is for those."""
    words = [str(each) for each in context.CLIARGS.get("args", ())]
    if len(words) != 1:
        return ""
    collection, _, name = words[0].removesuffix(".yml").rpartition(".")
    if collection == "kubekeel.cluster":
        return name
    path = Path(words[0]).resolve()
    # AWX runs a playbook of the same name that only wraps ours.
    is_wrapper = path.match("awx/playbooks/*") and (_PLAYBOOKS / path.name).is_file()
    return path.stem if is_wrapper or path.parent == _PLAYBOOKS.resolve() else ""


def tag_refusal(run: Run) -> str:
    """Ansible would run no task, or other tasks than were meant, and report a success."""
    playbook = _lone_playbook(run)
    picked, skipped = set(run.option("ansible_run_tags") or ["all"]), set(run.option("ansible_skip_tags") or ())
    if not playbook or context.CLIARGS.get("listtags"):
        return ""
    if playbook != "site":
        if picked.isdisjoint(("all", "untagged")) or skipped & {"all", "untagged", *PARTS}:
            return f"{playbook} has no parts, and runs only whole. Nothing was changed. Run it without tags."
        return ""
    # Tags that ansible.cfg skips are meant for all of the operator's playbooks.
    unknown = (picked - {"all", "tagged", *constants.TAGS_RUN}) | (skipped - set(constants.TAGS_SKIP))
    listed = "The tags of site are charts, manifests and nodes."
    if unknown := unknown - set(PARTS):
        return f"site has no tag {', '.join(sorted(unknown))}. Nothing was changed. {listed}"
    if len(skipped_parts(run)) == len(PARTS) or picked.isdisjoint(("all", "tagged", *PARTS)):
        return f"These tags leave nothing to do. Nothing was changed. {listed}"
    return ""


def tags_of_refusal(run: Run) -> list[str]:
    """The task that refuses shows neither in a sound run nor in --list-tags."""
    if tag_refusal(run):
        return ["always"]
    return [] if context.CLIARGS.get("listtags") else ["never"]


def summary(run: Run) -> list[str]:
    skipped = run.option("_site_skips")
    return [f"Skipped for the tags, and left as they are: {', '.join(skipped)}."] if skipped else []
