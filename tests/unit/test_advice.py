import ast
import re

from builders import REPOSITORY


def messages(path):
    """Each string that is neither a docstring nor a module's documentation, with the text of its f-string joined."""
    tree = ast.parse(path.read_text())
    passed = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.JoinedStr):
            passed |= set(map(id, node.values))
            yield "".join(each.value if isinstance(each, ast.Constant) else "X" for each in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in passed:
            yield node.value


def test_no_message_advises_reset_without_saying_that_it_deletes_the_snapshots():
    paths = [
        path
        for folder in ("module_utils", "plugin_utils", "action")
        for path in (REPOSITORY / "plugins" / folder).rglob("*.py")
    ]
    advice = [text for path in paths for text in messages(path) if " " in text and re.search(r"(?i)\breset\b", text)]
    assert len(advice) >= 8
    assert [text for text in advice if not re.search(r"deletes.*snapshots", text)] == []
