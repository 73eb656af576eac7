"""Whether files have come to a folder. It only lists them."""

from collections.abc import Collection, Sequence
from zlib import crc32

from checks.tables import File
from copywatch.config.connections import FilesConnection
from copywatch.engines.commits import LogPosition
from copywatch.engines.files.store import LocalStore, Store


def open_store(name: str, config: FilesConnection) -> Store:
    if "://" not in config.path:
        return LocalStore(name, config.path)
    from copywatch.engines.files.blobs import BlobStore

    return BlobStore(name, config)


def position_of(pattern: str, files: Sequence[File]) -> LogPosition:
    return LogPosition(("", pattern), len(files), crc32(repr(files).encode(errors="replace")))


def outdated(name: str, config: FilesConnection, known: Collection[LogPosition]) -> set[LogPosition]:
    store = open_store(name, config)
    return {each for each in known if position_of(each.table[1], store.matching(each.table[1])) != each}
