import shutil

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible_collections.kubekeel.cluster.plugins.plugin_utils import _task_files

WAYS = {
    "- include_tasks: more.yml": "more.yml",
    "- ansible.builtin.import_tasks: {file: sub/inner.yml}": "sub/innermost.yml",
    "- block: [{include_tasks: file=more.yml}]": "more.yml",
    "- include_tasks: '{{ ansible_os_family | lower }}.yml'": "more.yml",
    "- include_tasks: '{{ inventory_dir }}/far.yml'": "../far.yml",
    "- {include_tasks: '{{ item }}', loop: [sub/inner.yml]}": "sub/inner.yml",
    "- include_vars: {dir: sub}": "sub/innermost.yml",
    "- template: {src: motd.j2, dest: /etc/motd}": "templates/part.j2",
    "- copy: src=run.sh dest=/tmp/": "files/run.sh",
    "- script: run.sh --now": "files/run.sh",
    "- script: {cmd: run.sh --now}": "files/run.sh",
    "- debug: {msg: \"{{ lookup('file', inventory_dir ~ '/far.yml') }}\"}": "../far.yml",
    "- include_role: {name: patch}": "roles/patch/defaults/main.yml",
    "- import_role: name=patch": "roles/base/tasks/main.yml",
}
FILES = {
    **dict.fromkeys(WAYS.values(), "- debug:\n"),
    "sub/inner.yml": "- include_tasks: innermost.yml\n- include_tasks: inner.yml\n",
    "templates/motd.j2": "{% include 'part.j2' %}",
    "roles/patch/meta/main.yml": "dependencies: [{role: base}]\n",
    "ansible.log": "",
}


def digest(folder):
    return _task_files.digest(folder / "tasks.yml", DataLoader(), {"inventory_dir": str(folder.parent)}.get)


@pytest.mark.parametrize(("task", "included"), WAYS.items())
def test_the_digest_follows_the_tasks_and_what_they_include_and_nothing_else(tmp_path, task, included):
    folder = tmp_path / "checkout/maintenance"
    for name, text in {**FILES, "tasks.yml": f"{task}\n"}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    first = digest(folder)
    (folder / "ansible.log").write_text("a line")
    assert digest(shutil.copytree(folder.parent, tmp_path / "another[1]") / folder.name) == first
    seen = {first}
    for name in (included, "tasks.yml"):
        (folder / name).write_text(f"{(folder / name).read_text()}# Corrected.\n")
        seen.add(digest(folder))
    assert len(seen) == 3
