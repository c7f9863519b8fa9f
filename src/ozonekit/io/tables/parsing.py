"""Delimited text to columns. PyArrow parses it, a piece at a time on every core.

Given the whole file, PyArrow takes about twice the memory.
"""

import re
from collections.abc import Iterator, Sequence, Set
from itertools import cycle

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv

from ozonekit.errors import OzonekitError
from ozonekit.io.tables.cells import MISSING, clean_text, code_type
from ozonekit.io.tables.layout import NotUtf8Error, TableLayout
from ozonekit.io.tables.sources import MAX_EXPANSION
from ozonekit.parallel import in_local_threads

MAX_CELLS = 10**9

# Each distinct text is held, and later checked and parsed, once.
_TEXT = pa.dictionary(pa.int32(), pa.binary())
_PIECE_BYTES = 2**22
_MAX_CELL_BYTES = 2**14
_MAX_THREADS = 8
_NOTE = re.compile(r'"?[^\W\d][\w ]*: \S')  # such as 'Source: ...' below the data


class _NumberColumn:
    """Numbers or times, copied into their final array as each piece is parsed."""

    def __init__(self, expected_rows: int, dtype: str) -> None:
        self._values, self._rows = np.empty(expected_rows, dtype), 0

    def append(self, piece: pa.Array) -> None:
        start, self._rows = self._rows, self._rows + len(piece)
        if self._rows > len(self._values):
            grown = np.empty(2 * self._rows, self._values.dtype)
            grown[:start], self._values = self._values[:start], grown
        self._values[start : self._rows] = piece.to_numpy(zero_copy_only=False)

    def finished(self) -> np.ndarray:
        return self._values[: self._rows]


class _TextColumn:
    """Each piece has labels of its own, as bytes, until the column is finished."""

    def __init__(self) -> None:
        self._labels: list[pa.Array] = []
        self._codes: list[np.ndarray] = []

    def append(self, piece: pa.DictionaryArray) -> None:
        self._labels.append(piece.dictionary)
        self._codes.append(piece.indices.to_numpy().astype(code_type(len(piece.dictionary))))

    def finished(self) -> pd.Categorical:
        """Raises `pyarrow.ArrowInvalid` if a label is not UTF-8."""
        shared = pa.chunked_array(self._labels, pa.binary()).combine_chunks().dictionary_encode()
        labels = pd.Index(shared.dictionary.cast(pa.string()).to_pandas(), dtype="str")
        renumbered = shared.indices.to_numpy().astype(code_type(len(labels)))
        codes = rest = np.zeros(sum(map(len, self._codes)), renumbered.dtype)
        for own_labels, own in zip(self._labels, self._codes, strict=True):
            if len(own_labels) == 1:
                rest[: len(own)] = renumbered[0]
            else:
                renumbered.take(own, out=rest[: len(own)], mode="clip")
            renumbered, rest = renumbered[len(own_labels) :], rest[len(own) :]
        return clean_text(pd.Categorical.from_codes(codes, labels, validate=False))


class NotNumbersError(Exception):
    """A column that began with numbers, or with plain times, holds something else."""


def read_text(
    layout: TableLayout, names: Sequence[str], numeric: Set[str], times: Set[str] = frozenset()
) -> pd.DataFrame:
    """The named columns: floats where `numeric`, `times` as such, and else categories of text."""
    dtypes = dict.fromkeys(numeric, "float64") | dict.fromkeys(times, "datetime64[us]")
    types = {
        name: pa.timestamp("s") if name in times else pa.float64() if name in numeric else _TEXT
        for name in names
    }
    columns: dict[str, _NumberColumn | _TextColumn] = {}
    rows = 0
    for piece in _parsed(layout, types):
        rows += piece.num_rows
        check_cells(layout, rows * len(names))
        if not columns:
            # A quarter more rows than the first piece suggests: unwritten memory costs nothing.
            expected = rows * (1 + 5 * layout.source.size // (4 * _PIECE_BYTES))
            expected = min(expected, MAX_CELLS // len(names))
            columns = {
                name: _NumberColumn(expected, dtypes[name]) if name in dtypes else _TextColumn()
                for name in names
            }
        for name, column in columns.items():
            for chunk in piece[name].chunks:
                column.append(chunk)
    try:
        return pd.DataFrame({name: columns.pop(name).finished() for name in names}, copy=False)
    except pa.ArrowInvalid as error:
        raise NotUtf8Error from error


def _parsed(layout: TableLayout, types: dict[str, pa.DataType]) -> Iterator[pa.Table]:
    threads = min(pa.cpu_count(), _MAX_THREADS)
    ahead = 2 * threads + 1
    pieces = ((file, rows) for file in (layout, *layout.more) for rows in _whole_rows(file, ahead))
    return in_local_threads(lambda piece: _parse(*piece, types), pieces, threads, ahead)


def check_cells(layout: TableLayout, cells: int) -> None:
    if cells > MAX_CELLS:
        raise OzonekitError(
            f"{layout.source} holds more than the limit of {MAX_CELLS:,} values. Split it by year."
        )


def _whole_rows(layout: TableLayout, buffers: int) -> Iterator[memoryview]:
    """Pieces of the data that end where a row ends. Each lasts until `buffers` more are taken.

    Buffers are used again because fresh memory costs as much time as parsing does.
    """
    source = layout.source
    size = min(_PIECE_BYTES, source.size * (MAX_EXPANSION if source.is_compressed else 1) + 1)
    rest, total = b"", 0
    with source.open() as stream:
        stream.read(layout.start)
        for text in cycle(bytearray(size) for _ in range(buffers)):
            text[: len(rest)] = rest
            filled = len(rest) + stream.readinto(memoryview(text)[len(rest) :])
            total += filled - len(rest)
            source.check_expanded(total)
            if filled < size:
                yield memoryview(text[:filled] + b"\n")
                return
            end = _last_row_end(text, layout)
            rest = bytes(text[end:])
            yield memoryview(text)[:end]


def _last_row_end(text: bytearray, layout: TableLayout) -> int:
    """The end of the last line that is a whole row, and so not part of a cell of many lines."""
    mark = b"\n" if b"\n" in text else b"\r"
    last = end = text.rfind(mark) + 1
    if not last:
        raise OzonekitError(
            f"{layout.source} has a line longer than the limit of {_PIECE_BYTES // 2**20} MB. "
            "Check that it is a table."
        )
    while end > last - _MAX_CELL_BYTES and end:
        start = text.rfind(mark, 0, end - 1) + 1
        fields = text.count(layout.separator.encode(), start, end) + 1
        if fields >= len(layout.names) and text.count(b'"', start, end) % 2 == 0:
            return end
        end = start
    return last


def _parse(layout: TableLayout, rows: memoryview, types: dict[str, pa.DataType]) -> pa.Table:
    ragged = []

    def skip_if_blank(row: arrow_csv.InvalidRow) -> str:
        is_comment = row.text.startswith(("#", "```"))
        is_note = row.actual_columns < 3 and _NOTE.match(row.text)
        if is_comment or is_note or not row.text.strip(f' \t"{layout.separator}'):
            return "skip"
        ragged.append(row)
        return "error"

    try:
        return arrow_csv.read_csv(
            pa.BufferReader(rows),
            arrow_csv.ReadOptions(
                column_names=layout.names, use_threads=False, block_size=len(rows) + 1
            ),
            arrow_csv.ParseOptions(delimiter=layout.separator, invalid_row_handler=skip_if_blank),
            arrow_csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=sorted(MISSING),
                decimal_point=layout.decimal,
            ),
        )
    except pa.ArrowInvalid as error:
        if ragged:
            raise OzonekitError(
                f"{layout.source}: the row {ragged[0].text[:100]!r} has "
                f"{ragged[0].actual_columns} fields, and the header has {len(layout.names)}. "
                "If the file is cut short, download it again; otherwise correct or remove the row."
            ) from error
        if re.search("conversion error to (double|timestamp)", str(error)):
            raise NotNumbersError from error
        if "\N{REPLACEMENT CHARACTER}" in str(error):
            raise NotUtf8Error from error
        raise OzonekitError(
            f"{layout.source} is not a readable table ({error}). Save it again as CSV."
        ) from error
