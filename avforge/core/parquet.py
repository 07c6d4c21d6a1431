"""What a parquet file's footer says of its size, before any of it is unpacked."""

from typing import Any


def measured(metadata: Any) -> tuple[int, int, int]:
    """Rows, cells and bytes. Each value of a list is a cell."""
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    return (
        sum(group.num_rows for group in groups),
        sum(chunk.num_values for chunk in chunks),
        sum(chunk.total_uncompressed_size for chunk in chunks),
    )
