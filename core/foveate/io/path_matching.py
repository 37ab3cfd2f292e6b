"""Matching file names in tables to paths, and shortening paths to unique names.

A table may have been written on another system, so its names can differ from the paths in letter
case, separators, leading directories and suffix.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePath

from foveate.errors import TableError
from foveate.io.table_reader import casefold_name


class AmbiguousNameError(TableError):
    """A name in a table matches several files equally well."""


class FileLookup:
    """An index that finds files by the names that a table uses for them.

    Args:
        paths: The files to search.
        root: The directory to which names are relative. An exact match under it takes priority.
    """

    def __init__(self, paths: Iterable[Path], root: Path = Path()) -> None:
        self._paths = set(paths)
        self._root = root
        self._paths_by_name: dict[str, list[Path]] = defaultdict(list)
        self._paths_by_stem: dict[str, list[Path]] = defaultdict(list)
        for path in sorted(self._paths):
            self._paths_by_name[casefold_name(path.name)].append(path)
            self._paths_by_stem[casefold_name(path.stem)].append(path)

    def find_matches(self, name: str) -> list[Path]:
        """Return the files that match `name` best: none, one, or several if it is ambiguous.

        Among files with that name or stem, the best share the most trailing directories with it.
        """
        query = _parse_path(name)
        exact_path = self._root / query
        if exact_path in self._paths:
            return [exact_path]
        key = casefold_name(query.name)
        candidates = self._paths_by_name.get(key) or self._paths_by_stem.get(key, [])
        scores = {path: _count_shared_directories(query, path.absolute()) for path in candidates}
        best_score = max(scores.values(), default=0)
        return [path for path, score in scores.items() if score == best_score]

    def resolve(self, name: str, *, match_directories: bool = False) -> Path | None:
        """Return the one file that `name` refers to, or None if there is none.

        With `match_directories`, a file is rejected if `name` puts it in another directory.

        Raises:
            AmbiguousNameError: Several files match equally well.
        """
        matches = self.find_matches(name)
        if match_directories:
            matches = [
                path
                for path in matches
                if path == Path(name)
                or not have_conflicting_directories(name, str(path.absolute()))
            ]
        if len(matches) > 1:
            raise AmbiguousNameError(
                f"{name!r} may be {matches[0]} or {matches[1]}; write it in full"
            )
        return matches[0] if matches else None


def have_conflicting_directories(first_name: str, second_name: str) -> bool:
    """Return whether `first_name` and `second_name` both include directories, and those differ."""
    first_path = _parse_path(first_name)
    second_path = _parse_path(second_name)
    common_depth = min(len(_list_directories(first_path)), len(_list_directories(second_path)))
    return _count_shared_directories(first_path, second_path) < common_depth


def select_unique_names[Key](candidates: Mapping[Key, Sequence[str]]) -> dict[Key, str]:
    """Return, for each key, the first of its `candidates` that no other key has, or its last."""
    use_counts = Counter(name for names in candidates.values() for name in set(names))
    return {
        key: next((name for name in names if use_counts[name] == 1), names[-1])
        for key, names in candidates.items()
    }


def shorten_source_names(names: Sequence[str]) -> list[str]:
    """Return the file name of each of `names`, with as many directories as make it unique.

    URLs are returned unchanged, and so are different spellings of one path.
    """
    path_counts = Counter(map(PurePath, set(names)))
    candidates: dict[str, list[str]] = {}
    for name in names:
        components = PurePath(name).parts
        if "://" in name or not components:
            continue
        depths = range(1, len(components) + 1)
        candidates[name] = [PurePath(*components[-depth:]).as_posix() for depth in depths]
        if path_counts[PurePath(name)] > 1:
            candidates[name].append(name)
    short_names = select_unique_names(candidates)
    return [short_names.get(name, name) for name in names]


def _parse_path(name: str) -> Path:
    """Return `name` as a path, accepting Windows separators on any system."""
    return Path(name.replace("\\", "/"))


def _list_directories(path: Path) -> list[str]:
    """Return the case-folded names of the directories of `path`, innermost first."""
    return [casefold_name(parent.name) for parent in path.parents if parent.name not in ("", "..")]


def _count_shared_directories(first_path: Path, second_path: Path) -> int:
    """Return how many directories two paths have in common, from the innermost outwards."""
    shared_count = 0
    for first, second in zip(
        _list_directories(first_path), _list_directories(second_path), strict=False
    ):
        if first != second:
            break
        shared_count += 1
    return shared_count
