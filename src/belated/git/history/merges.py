"""The versions of the files that a merge brings in."""

from belated.git.history.diffs import Change, Diff
from belated.git.history.owners import NO_FILE, NO_LINES, OWNER_SHIFT, Version, growth_in_merge, merge_lines
from belated.git.history.paths import TRACED, Paths
from belated.git.history.store import Store

_COMBINED = b"combined "
# The combined patches that give one blob, by their paths: the parents' blobs, and the patch.
Combined = dict[bytes, tuple[list[bytes], bytes]]


def place_merged_files(store: Store, paths: Paths, diff: Diff, number: int) -> None:
    """Give the merge with this number, which is being mined, a version of each file that its first parent lacks."""
    parents = store.node(number).parents
    by_blob: dict[bytes, Combined] = {}
    for (old_blobs, blob), patch in diff.patches.items():
        path = patch[len(_COMBINED) : patch.index(b"\n")]  # git quotes an odd one, which then matches no change
        by_blob.setdefault(blob, {})[path] = old_blobs.split(b","), patch
    for change in diff.changes:
        if not change.blob:
            continue
        combined = by_blob.get(change.blob, {})
        version = None if change.path in combined else _adopted(store, change, parents)
        if version is None:
            blobs, patch = combined.get(change.path) or next(iter(combined.values()), ([change.old_blob], b""))
            version = _joined(store, paths, change, number, blobs, patch)
        store.place(change.blob, change.path, version)


def _adopted(store: Store, change: Change, parents: tuple[int, ...]) -> Version | None:
    """A file with no patch of its own is another parent's, perhaps renamed; or only its white space is new."""
    for path in (change.path, None):
        for parent in parents[1:]:
            if version := store.find(change.blob, path, parent, is_there=False):
                return version
    return None


def _joined(store: Store, paths: Paths, change: Change, number: int, blobs: list[bytes], patch: bytes) -> Version:
    """A file made from the parents' `blobs` by a combined patch."""
    olds = []
    for blob, parent in zip(blobs, store.node(number).parents, strict=False):
        at_same_path = store.find(blob, change.path, parent, is_there=False)
        olds.append(at_same_path or store.find(blob, None, parent, is_there=False) or NO_FILE)
    if change.blob in blobs and olds[blobs.index(change.blob)].number:  # only its name differs from that parent's
        return olds[blobs.index(change.blob)]
    traits = next((old for old in olds if old.number), NO_FILE).traits
    lines = NO_LINES
    if paths[change.path].kind in TRACED and not traits.is_generated:
        lines = merge_lines(patch, list(map(store.lines_of, olds)), number << OWNER_SHIFT)
    size = max(olds[0].size + growth_in_merge(patch), 0)
    return store.add_version(size, traits, NO_FILE, lines)
