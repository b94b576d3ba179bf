"""What kind of file a path names: production code, tests, docs, and so on."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from belated.errors import InputError
from belated.git.history.languages import LANGUAGES, UNKNOWN

CODE = "code"
TESTS = "tests"
DOCS = "docs"
GENERATED = "generated"
VENDORED = "vendored"
DEPENDENCIES = "dependencies"
UNREADABLE = "unreadable"  # a source file that is binary or too large, a link, or a submodule
OTHER = "other"
# Those that the user's config can set, in the order in which its patterns are tried.
KINDS = (CODE, TESTS, DOCS, GENERATED, VENDORED)
HARMLESS = (TESTS, DOCS)
# Those whose lines have owners.
TRACED = (CODE, OTHER, TESTS)

# Below one of these folders, a word such as "example" or "spec" is as likely to name a package of the product.
_OUTSIDE_SOURCES = r"^(?:(?!(?:src|lib|app|pkg|internal|include)/)[^/]+/)*"
_USUAL = {
    VENDORED: r"(^|/)(_?vendor(ed|s)?|(third|3rd)[-_]?party|node_modules|bower_components|Pods)/"
    rf"|{_OUTSIDE_SOURCES}(deps|externals?)/",
    GENERATED: r"(^|/)(dist|generated|__generated__|gen-src)/"
    r"|[.-]min\.(m?js|css)$|[._](pb2?|generated|gen|g)(_grpc)?\.\w+$",
    TESTS: (
        r"(^|/)((unit|integration)?[-_]?tests?|test(data|suite)|__(tests?|specs?|mocks?|fixtures?|snapshots?)__)/"
        rf"|{_OUTSIDE_SOURCES}(testing|specs?|e2e|fixtures?|mocks?|bench(es|marks?)?|fuzz|[^/]+[-_.](unit)?tests)/"
        r"|(^|/)(tests?[-_.][^/]*|conftest\.py)$|[-_.](tests?|unittest)\.\w+$|(\.spec\.\w+|_spec\.(rb|lua|cr|js))$"
        r"|^(?!(.*/)?src/main/)(?-i:.*(\wTests?\.\w+|[a-z]IT\.(java|kt|scala)|\wSpec\.(scala|groovy|kt|hs|swift))$)"
    ),
    DOCS: (
        rf"{_OUTSIDE_SOURCES}(([^/]+[-_.])?(docs?|samples?|website|(examples?|demos?)([-_][^/]+)?)"
        r"|samples?[-_]apps?|documentation|tutorials?|www)/"
        r"|\.(md|mdx|markdown|rst|adoc|asciidoc|rdoc|pod|textile)$|(^|/)man/[^/]+\.\d\w*$"
    ),
    DEPENDENCIES: (
        r"(^|/)((requirements|constraints)[^/]*\.(txt|in)|requirements/[^/]+|package(-lock)?\.json|pnpm-lock\.yaml"
        r"|go\.(mod|sum)|(cargo|pyproject)\.toml|gemfile|pipfile|podfile|composer\.json|pom\.xml|[^/]+\.lockb?"
        r"|[^/]+\.(gradle|gemspec|csproj|sbt)|libs\.versions\.toml|environment\.ya?ml|\.gitmodules)$"
    ),
}
_PATTERNS = {kind: re.compile(pattern, re.IGNORECASE) for kind, pattern in _USUAL.items()}
# Prose by its name alone, unless its extension says otherwise.
_PROSE = re.compile(
    r"(^|/)(readme|licen[cs]e|copying|notice|authors|contributors|maintainers|credits|thanks|news|history|todo"
    r"|change(s|log)|contributing|release[-_]?notes)([-_.][\w.-]*txt|\.(mit|gpl|bsd|apache)\w*|-(mit|apache))?$",
    re.IGNORECASE,
)
# Files for which git need make no patch, as its attributes: none is production code, and no fix is traced through them.
_UNTRACED_FOLDERS = ("/doc", "/docs", "/examples", "**/vendor", "**/node_modules", "**/testdata")
_UNTRACED_EXTENSIONS = "md rst txt json lock sum html xml yml yaml svg css csv po pot snap ipynb"
UNTRACED = (
    *(f"{folder}/** -diff" for folder in _UNTRACED_FOLDERS),
    *(f"*.{extension} -diff" for extension in _UNTRACED_EXTENSIONS.split()),
    "CMakeLists.txt !diff",
)


class PathKind(NamedTuple):
    """A path as text, and its kind. Code has the `extension` by which `LANGUAGES` knows it."""

    name: str
    kind: str
    extension: str


class Paths(dict[bytes, PathKind]):
    """Looks a path up, and remembers the answer. The user's patterns come before the usual ones.

    Args:
        patterns: For some of `KINDS`, lines as in .gitignore. One with `!` takes a path out of that kind.
    """

    def __init__(self, patterns: Mapping[str, Sequence[str]]) -> None:
        self._own = {}
        for kind in filter(patterns.get, KINDS):
            from pathspec import GitIgnoreSpec

            try:
                self._own[kind] = GitIgnoreSpec.from_lines(patterns[kind])
            except (ValueError, re.error) as error:
                raise InputError(f"In the config, a pattern of paths.{kind} is not valid: {error}.") from None
        has_exceptions = any(line.startswith("!") for lines in patterns.values() for line in lines)
        self.may_skip_usual = CODE not in self._own and not has_exceptions

    def __missing__(self, path: bytes) -> PathKind:
        name = path.decode(errors="backslashreplace")
        _, dot, extension = name.rpartition(".")
        extension = extension.lower() if dot and extension.lower() in LANGUAGES else ""
        kind = self._kind_of(name, is_source=bool(extension))
        self[path] = PathKind(name, kind, (extension or UNKNOWN) if kind == CODE else "")
        return self[path]

    def _kind_of(self, name: str, is_source: bool) -> str:
        ruled_out = set()
        for kind, patterns in self._own.items():
            is_included = patterns.check_file(name).include
            if is_included:
                return kind
            if is_included is not None:
                ruled_out.add(kind)
        for kind, pattern in _PATTERNS.items():
            if kind not in ruled_out and pattern.search(name):
                return kind
        if is_source and CODE not in ruled_out:
            return CODE
        return DOCS if _PROSE.search(name) and DOCS not in ruled_out else OTHER
