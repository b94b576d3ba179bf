import ast
from pathlib import Path

import belated

ROOT = Path(belated.__file__).parent
# Each may import only from those after it.
LAYERS = [
    "cli",
    "service",
    "experiments",
    "git",
    "report",
    "interop",
    "live",
    "evaluation",
    "stream",
    "learners",
    "features",
    "tabular",
    "boosting",
    "io",
    "data",
    "compiled",
    "errors",
]


def imported_layers(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = [(prefix + alias.name).split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "belated" and len(name) > 1)


def test_imports_run_one_way():
    assert {path.stem for path in ROOT.iterdir() if not path.name.startswith(("_", "py."))} == set(LAYERS)
    for place, layer in enumerate(LAYERS):
        for path in [*ROOT.glob(f"{layer}.py"), *ROOT.glob(f"{layer}/**/*.py")]:
            assert set(imported_layers(path)) <= set(LAYERS[place:]), path
