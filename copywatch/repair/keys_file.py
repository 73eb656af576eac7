"""Every affected key, as a CSV file that a spreadsheet can open safely."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from checks.findings import Key
from checks.tables import Value
from copywatch.base.errors import UsageError
from copywatch.reports.spreadsheet import write_rows


def refuse_to_overwrite(path: Path) -> None:
    if path.exists() or path.is_symlink():
        raise UsageError(f"{path} already exists. Remove it, or give --keys another name.")
    if not path.parent.is_dir():
        raise UsageError(f"There is no folder {path.parent} for --keys. Create it, or give another name.")


def write_keys(path: Path, names: Sequence[str], keys: Callable[[], Iterable[Key]]) -> int:
    """The file appears whole or not at all. Returns the number of keys."""
    # Excel needs the mark to read UTF-8, and other programs stumble over it.
    plain = all(str(cell).isascii() for row in chain([names], keys()) for cell in row)
    try:
        with TemporaryDirectory(prefix=".keys", dir=path.parent) as folder:
            draft = Path(folder, "keys")
            count = _write(draft, "utf-8" if plain else "utf-8-sig", chain([names], keys())) - 1
            path.touch(exist_ok=False)
            draft.replace(path)
    except OSError as error:
        raise UsageError(f"{path} cannot be written: {error.strerror}. Give --keys another name.") from None
    return count


def _write(path: Path, encoding: str, rows: Iterable[Sequence[Value]]) -> int:
    with path.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
        return write_rows(file, rows)
