"""Writes the file that `src/io/formats/frame/` reads."""

import json
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ._columns import ColumnBlock
from ._errors import FoldwiseError
from ._frames import Frame

SIGNATURE = b"\0foldwise frame\x01"
# A matrix is transposed in parts of about this many values.
VALUES_PER_WRITE = 1 << 23


def write_frame_file(path: Path, frame: Frame) -> None:
    blocks = frame.blocks
    header = {
        "row_count": frame.row_count,
        "index_column_count": frame.index_column_count,
        "names": [name for block in blocks for name in block.names],
        "types": [block.type for block in blocks for _ in block.names],
        "levels": [block.levels for block in blocks if block.levels is not None],
        "entry_counts": [count for block in blocks for count in block.entry_counts or []],
    }
    header_bytes = json.dumps(header, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
    try:
        with path.open("wb") as file:
            file.write(SIGNATURE + len(header_bytes).to_bytes(8, "little") + header_bytes)
            for block in blocks:
                write_records(file, block)
    except OSError as cause:
        raise FoldwiseError(f"cannot write {path}: {cause.strerror}") from cause


def write_records(file: BinaryIO, block: ColumnBlock) -> None:
    if block.type not in ("numbers", "dates"):
        file.write(block.records.data)
        return
    columns = np.atleast_2d(block.records)
    column_count = max(1, VALUES_PER_WRITE // max(1, columns.shape[1]))
    parts = (columns[start : start + column_count] for start in range(0, len(columns), column_count))
    file.writelines(np.ascontiguousarray(part, "<f8").data for part in parts)
