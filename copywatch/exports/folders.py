"""Exports on disk, as Fabric's Git integration writes them: a folder for each item."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from checks.definitions.model import Definition
from copywatch.base.errors import UsageError
from copywatch.exports.items import CONTENT_FILES, Exports, Unread, read_item
from copywatch.exports.nodes import Node, parse

_LARGEST_MB = 50  # 200 tables of 100 mapped columns take about 7.
_NOT_SEARCHED = (".git", ".venv", "node_modules", "__MACOSX")

_Files = dict[str, Path]  # By name in lower case.


def read_exports(path: Path) -> Exports:
    """`path` is a tree, one item's folder, or one content file."""
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
        raise UsageError(f"{path} does not exist. Give the folder that Fabric's Git integration writes to.")
    definitions: list[Definition] = []
    unread: list[Unread] = []
    names: dict[str, str] = {}
    for folder, files in _folders(path, unread):
        with suppress(UsageError):  # A job's own .platform is reported below. Other items only lend a name.
            name, logical_id = _identity(files)
            names |= {logical_id: name} if name and logical_id else {}
        for content in _content_files(folder, files) if path.is_dir() else [path]:
            try:
                definitions.append(_definition(content, files))
            except UsageError as error:
                unread.append(Unread(_name_from_path(content), str(error)))
    if not definitions and not unread:
        raise UsageError(
            f"{path} holds no {' or '.join(CONTENT_FILES.values())}. "
            "Give the folder that Fabric's Git integration writes to."
        )
    return Exports(tuple(definitions), tuple(unread), names)


def _folders(path: Path, unread: list[Unread]) -> Iterator[tuple[Path, _Files]]:
    def report(error: OSError) -> None:
        unread.append(Unread(Path(error.filename).stem, _cannot_read(error)))

    seen: set[Path] = set()
    for top, below, names in os.walk(
        path if path.is_dir() else path.parent, onerror=report, followlinks=True
    ):
        folder = Path(top)
        is_new = folder.resolve() not in seen
        seen.add(folder.resolve())
        below[:] = sorted(set(below).difference(_NOT_SEARCHED)) if is_new and path.is_dir() else []
        if is_new:
            yield folder, {name.lower(): folder / name for name in names}


def _content_files(folder: Path, files: _Files) -> list[Path]:
    """An item's folder that lacks its content gives the path where it should be, so that it is reported."""
    present = [files[name] for name in CONTENT_FILES.values() if name in files]
    expected = CONTENT_FILES.get(folder.resolve().suffix.lower().lstrip("."))
    return present or ([folder / expected] if expected else [])


def _definition(content: Path, files: _Files) -> Definition:
    name, logical_id = _identity(files)
    schedules = _load(files[".schedules"]) if ".schedules" in files else None
    definition = read_item(name or _name_from_path(content), _load(content), schedules)
    return replace(definition, logical_id=logical_id)


def _identity(files: _Files) -> tuple[str | None, str | None]:
    if ".platform" not in files:
        return None, None
    platform = _load(files[".platform"])
    logical_id = platform["config"]["logicalId"].word()
    # An export made over REST has zeros here, which would make every item the same one.
    return platform["metadata"]["displayName"].name(), logical_id if logical_id.strip("0-") else None


def _name_from_path(content: Path) -> str:
    folder = content.absolute().parent.resolve()
    if folder.suffix.lower().lstrip(".") in CONTENT_FILES:
        return folder.stem
    return folder.name if content.name.lower() in CONTENT_FILES.values() and folder.name else content.stem


def _load(file: Path) -> Node:
    try:
        with file.open("rb") as stream:
            content = stream.read(_LARGEST_MB * 2**20 + 1)
    except OSError as error:
        raise UsageError(_cannot_read(error)) from None
    if len(content) > _LARGEST_MB * 2**20:
        raise UsageError(f"{file} is larger than {_LARGEST_MB} MB. If it is an export, split the job.")
    return parse(content, str(file))


def _cannot_read(error: OSError) -> str:
    return f"{error.filename} cannot be read: {error.strerror}. Restore it, or commit it from Fabric again."
