"""The real add-ons, whose charts and images the lab cannot fetch."""

import json
import os

import pytest

from . import lab


def variables():
    """What a playbook needs to find them. Without them, the test is skipped."""
    if not os.environ.get("KUBEKEEL_LAB_ADDONS"):
        pytest.skip("KUBEKEEL_LAB_ADDONS is unset. Name a directory with the add-ons' charts and images: docs/lab.md")
    return json.loads(lab.addon_vars_file().read_text())
