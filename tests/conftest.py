import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from belated.cli import main

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("the papers' data is not in ../shared")
    return SHARED


class Command:
    """Runs `belated` in this process."""

    def __call__(self, *arguments, exit_code=0, **options):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
        assert result.exit_code == exit_code, result.output
        return result

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json").stdout)

    def error(self, *arguments):
        result = self(*arguments, exit_code=2)
        assert result.stdout == ""
        return result.stderr


@pytest.fixture
def cli():
    return Command()


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
