"""Outside checkers for the CI recipes, which `.ci/install-tools` installs."""

import json
import os
from pathlib import Path

import jsonschema
import pytest

TOOLS = Path(__file__).parents[1] / ".venv/tools"


def tool(name):
    path = TOOLS / name
    if not path.exists():
        give_up = pytest.fail if os.environ.get("REQUIRE_TOOLS") else pytest.skip
        give_up(f"{path.name} is not installed: run .ci/install-tools")
    return path


def sarif_faults(log):
    schema = json.loads(tool("sarif-schema.json").read_text("utf-8"))
    validator = jsonschema.validators.validator_for(schema)(schema)
    return [fault.message for fault in validator.iter_errors(log)]
