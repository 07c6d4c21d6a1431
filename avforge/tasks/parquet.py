"""Parquet files with a stated schema, so that an empty one has its columns too."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from avforge.core.files import replacing
from avforge.core.limits import RELEASE_BYTES, RELEASE_ROWS, unpacked_bytes

_TYPES = {
    bytes: pa.binary(),
    str: pa.string(),
    int: pa.int64(),
    float: pa.float64(),
    list: pa.list_(pa.string()),
}
_ROW_GROUP = 10_000


def write_rows(path: Path, columns: Mapping[str, type], rows: Iterable[Mapping[str, Any]]) -> None:
    """A `list` column holds strings. A key that a row lacks is null."""
    schema = pa.schema([(name, _TYPES[kind]) for name, kind in columns.items()])
    remaining = iter(rows)
    with (
        replacing(path) as partial,
        partial.open("wb") as file,
        pq.ParquetWriter(file, schema, compression="zstd") as writer,
    ):
        while group := list(islice(remaining, _ROW_GROUP)):
            writer.write_table(pa.Table.from_pylist(group, schema))


def read_table(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    with path.open("rb") as file:
        stored = pq.ParquetFile(file)
        RELEASE_ROWS.check(stored.metadata.num_rows, path)
        RELEASE_BYTES.check(unpacked_bytes(stored.metadata), f"{path}, unpacked,")
        return stored.read(columns=columns, use_threads=False)


def read_rows(path: Path, columns: Sequence[str] | None = None) -> list[dict[str, Any]]:
    return list(read_table(path, columns).to_pylist())
