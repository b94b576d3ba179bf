import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import belated
from belated.compiled import cache

PACKAGE = Path(belated.__file__).parent

# The kernel reaches FACTOR through two other files, and its signature names the module `shapes`.
PROBE = {
    "__init__.py": "",
    "constants.py": "FACTOR = 2\n",
    "shapes.py": "import collections\nBox = collections.namedtuple('Box', 'value')\n",
    "helpers.py": """
from belated.compiled import inline
from belated.probe.constants import FACTOR

@inline
def scaled(value):
    return FACTOR * value
""",
    "entry.py": """
from belated.compiled import kernel
from belated.probe import (
    helpers,  # (a module)
)
from belated.probe.shapes import Box

@kernel
def compute(box):
    return helpers.scaled(box.value)
""",
}
SCRIPT = """
from belated.probe.entry import Box, compute
result = compute(Box(10))
hits = len(compute.stats.cache_hits) if hasattr(compute, "stats") else 0
print(result, "loaded" if hits else "fresh")
"""


class Install:
    """A copy of the package, with one more small kernel."""

    def __init__(self, root):
        self.root = root
        self.probe = root / "belated" / "probe"
        shutil.copytree(PACKAGE, root / "belated", ignore=shutil.ignore_patterns("__pycache__"))
        self.probe.mkdir()
        for name, source in PROBE.items():
            (self.probe / name).write_text(source)

    def edit(self, name, old, new):
        path = self.probe / name
        path.write_text(path.read_text().replace(old, new))

    def run(self, **variables):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        environment |= {"PYTHONPATH": str(self.root), **variables}
        # Without -B, Python's own cache could miss an edit made within the same second.
        result = subprocess.run([sys.executable, "-B", "-c", SCRIPT], env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def cache_files(self):
        return {path.name for path in self.probe.glob("__pycache__/*.nb[ic]")}


@pytest.fixture
def install(tmp_path):
    return Install(tmp_path)


def test_a_change_in_another_file_compiles_the_kernel_again(install):
    assert install.run() == "20 fresh"
    assert install.run() == "20 loaded"
    old_files = install.cache_files()

    install.edit("constants.py", "2", "3")
    assert install.run() == "30 fresh"
    assert len(install.cache_files()) == len(old_files)
    assert install.cache_files().isdisjoint(old_files)


def test_an_older_releases_index_is_removed_unread(install):
    install.edit("entry.py", "from belated.compiled import kernel", "import numba; kernel = numba.njit(cache=True)")
    assert install.run() == "20 fresh"
    old_files = install.cache_files()
    assert old_files

    # The kernel keeps its name and line, so Numba's own cache would open that index and fail to find `shapes`.
    (install.probe / "shapes.py").rename(install.probe / "records.py")
    (install.probe / "entry.py").write_text(PROBE["entry.py"].replace("shapes", "records"))
    assert install.run() == "20 fresh"
    assert install.cache_files().isdisjoint(old_files)


@pytest.mark.skipif(sys.platform != "linux", reason="the user's cache folder is elsewhere")
def test_kernels_run_with_no_writable_folder(install):
    # A file in the folder's place stops root too, which permissions would not.
    obstacle = install.probe / "__pycache__"
    obstacle.touch()
    assert install.run(XDG_CACHE_HOME=str(obstacle), HOME=str(obstacle)) == "20 fresh"
    assert not list(install.root.rglob("*.nbi"))


def test_kernels_run_as_plain_python(install):
    assert install.run(NUMBA_DISABLE_JIT="1") == "20 fresh"
    assert not install.cache_files()


def parsed_imports(node):
    if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        children = node.orelse
    else:
        children = ast.iter_child_nodes(node)
    if isinstance(node, ast.ImportFrom):
        assert node.level == 0, "the cache does not follow relative imports"
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    for child in children:
        yield from parsed_imports(child)


AWKWARD_IMPORTS = """import os, belated.errors as errors
if TYPE_CHECKING:
    from belated.live import monitor

    import belated.cli
else:
    from belated.io import archive as saved, output  # one, two
from belated.compiled import (  # (see below)
    lanes,
    random as draws,
)
"""


def test_the_patterns_find_the_imports_that_the_parser_does():
    sources = {path: path.read_text("utf-8") for path in PACKAGE.rglob("*.py")}
    sources["awkward"] = AWKWARD_IMPORTS
    for path, source in sources.items():
        expected = {name for name in parsed_imports(ast.parse(source)) if name.split(".")[0] == "belated"}
        assert set(cache.imported_names(source)) == expected, path


def test_a_kernel_depends_on_its_imports_and_their_packages_but_not_on_everything():
    paths = cache.dependencies("belated.learners.bagging.forest", str(PACKAGE / "learners/bagging/forest.py"))
    names = {Path(path).relative_to(PACKAGE).as_posix() for path in paths}
    assert {"__init__.py", "learners/__init__.py", "compiled/__init__.py", "compiled/lanes.py", "errors.py"} <= names
    assert "live/monitor.py" not in names
