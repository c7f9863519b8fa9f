"""The one reader for tables as people save them. See docs/reference/tables.md."""

import json
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as parquet

from ozonekit.errors import OzonekitError, OzonekitWarning
from ozonekit.io.paths import PathLike, refusing
from ozonekit.io.tables.cells import clean_text, parse_numbers
from ozonekit.io.tables.headings import find_column
from ozonekit.io.tables.layout import NotUtf8Error, TableLayout, text_layout
from ozonekit.io.tables.parsing import NotNumbersError, check_cells, read_text
from ozonekit.io.tables.sources import PARQUET_SUFFIXES, Source, sources_in
from ozonekit.io.tables.times import time_columns

_STRINGS = (pa.string(), pa.large_string())


class NoRowsError(OzonekitError):
    """A table is empty, as a station's download is when it has nothing for the period."""


def read_table(path: PathLike) -> pd.DataFrame:
    """A text table, plain or compressed, a workbook or a Parquet file, with its own column names.

    Numbers are numbers. Codes, such as a site's, and dates stay text: see `standard_columns`.
    """
    return _with_strings(read_columns(_only_table(path)))


def read_as_written(path: PathLike) -> pd.DataFrame:
    """The rows of `read_table`, with a text file's numbers left as text, so that 007 stays 007."""
    layout = replace(_only_table(path), numeric=frozenset(), whole=frozenset())
    table = read_columns(layout)
    if not layout.source.name.endswith(PARQUET_SUFFIXES):
        attrs, table = table.attrs, _without_headers(table)
        table.attrs = attrs
    return _with_strings(table)


def _with_strings(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(dict.fromkeys(table.select_dtypes("category"), "str"))


def _only_table(path: PathLike) -> TableLayout:
    sources = sources_in(Path(path).expanduser())
    if len(sources) > 1:
        raise OzonekitError(
            f"{path} holds {len(sources)} tables, such as {sources[0]} and {sources[1]}. "
            "Save the one that is meant as a file of its own."
        )
    return layout_of(sources[0])


def layout_of(source: Source) -> TableLayout:
    """The columns of a table, found without reading it all."""
    if not source.name.endswith(PARQUET_SUFFIXES):
        return text_layout(source)
    with _parquet_file(source) as file:
        return TableLayout(source, tuple(file.schema_arrow.names))


def frame_layout(given: pd.DataFrame, name: str) -> TableLayout:
    """A DataFrame, with its index among its columns and repeated headings numbered as in a file."""
    if given.empty:
        raise OzonekitError(f"{name} has no rows. Give a row for each site and time.")
    table = given.copy(deep=False)
    table.attrs = {}
    if isinstance(table.index, pd.DatetimeIndex) and not find_column(table, "time", "date"):
        table = table.rename_axis(table.index.name or "time")
    table = table.reset_index([name for name in table.index.names if name and name not in table])
    table, seen, names = table.reset_index(drop=True), Counter[str](), []
    for heading in map(str, table.columns):
        names.append(f"{heading}.{seen[heading]}" if seen[heading] else heading)
        seen[heading] += 1
    table.columns = pd.Index(names)
    for heading, dtype in table.dtypes.items():
        if isinstance(dtype, pd.ArrowDtype):
            table[heading] = pa.array(table[heading]).to_pandas()
        if table[heading].dtype == object:
            cells = table[heading].infer_objects()
            table[heading] = cells.astype("str") if cells.dtype == object else cells
    table.attrs = {**given.attrs, "source": name}
    return TableLayout(Source(Path(name)), tuple(names), table=table)


def read_columns(
    layout: TableLayout, wanted: Sequence[str] | None = None, time: str = ""
) -> pd.DataFrame:
    """All columns, or those of `wanted` that are there, so named. Text is categorical.

    A wanted name may list other spellings after a bar: 'lat|latitude'. The column `time` is
    parsed while it is read, which is quicker, if all its cells are plain ISO times.
    """
    if wanted is None:
        names = {name: name.strip() for name in layout.names if name.strip()}
    else:
        spellings = [want.split("|") for want in wanted]
        names = {name: each[0] for each in spellings if (name := find_column(layout.names, *each))}
    if layout.table is not None:
        return layout.table if wanted is None else layout.table[list(names)].rename(columns=names)
    copies = {copy: first for copy, first in layout.repeated.items() if first in names}
    columns = list(names | copies)
    if layout.source.name.endswith(PARQUET_SUFFIXES):
        table = _from_parquet(layout, columns)
    else:
        try:
            table = _from_text(layout, columns, time)
        except NotUtf8Error:  # the first rows were plain ASCII
            first, *more = (text_layout(file.source.in_utf8()) for file in (layout, *layout.more))
            table = _from_text(replace(first, more=tuple(more)), columns, time)
    for copy, name in copies.items():
        if not table.pop(copy).astype("str").equals(table[name].astype("str")):
            raise OzonekitError(f"{layout.source} has two columns named {name!r}. Rename one.")
    others = f" and {len(layout.more):,} more" if layout.more else ""
    table.attrs["source"] = f"{layout.source}{others}"
    if layout.decimal != ".":
        table.attrs["decimal"] = layout.decimal
    table = table.rename(columns=names)
    if table.iloc[:, 0].hasnans:
        table = table.dropna(how="all").reset_index(drop=True)
    if table.empty:
        raise NoRowsError(f"{layout.source} has a header but no rows. Export it again.")
    return table


def _from_text(layout: TableLayout, columns: list[str], time: str) -> pd.DataFrame:
    try:
        table = read_text(layout, columns, layout.numeric, layout.iso & {time})
    except NotNumbersError:
        table = _without_headers(read_text(layout, columns, frozenset()))
        for name in layout.numeric.intersection(columns):
            numbers, others = parse_numbers(table[name].array, layout.decimal)
            if not others:
                table[name] = numbers
            elif len(others) < len(table[name].cat.categories):
                warnings.warn(
                    f"{layout.source}: column {name!r} holds numbers, but also {others[0]!r}, "
                    "so it is read as text. Correct that cell if the column is needed.",
                    OzonekitWarning,
                    stacklevel=2,
                )
    for name in layout.whole.intersection(columns):
        values = table[name].to_numpy()
        if values.dtype == float and np.all((np.abs(values) < 2**53) & (values == np.rint(values))):
            table[name] = values.astype(np.int64)
    return table


def _without_headers(text: pd.DataFrame) -> pd.DataFrame:
    """Files that were joined end to end repeat their header."""
    repeats = np.logical_and.reduce([text[name] == name for name in text.columns[-2:]])
    if not repeats.any():
        return text
    kept = {name: text[name].array[~repeats].remove_unused_categories() for name in text}
    return pd.DataFrame(kept)


def _from_parquet(layout: TableLayout, columns: list[str]) -> pd.DataFrame:
    with _parquet_file(layout.source) as file:
        check_cells(layout, file.metadata.num_rows * len(columns))
        texts = [name for name in columns if file.schema_arrow.field(name).type in _STRINGS]
    with _parquet_file(layout.source, texts) as file:
        attrs = json.loads((file.schema_arrow.metadata or {}).get(b"PANDAS_ATTRS", "{}"))
        # An unnamed index is of use only if it holds the times.
        index = [name for name in columns if name.startswith("__index")]
        is_timed = index and pa.types.is_timestamp(file.schema_arrow.field(index[0]).type)
        times = dict.fromkeys(index[:1] if is_timed and not time_columns(columns) else [], "time")
        table = _to_pandas(file.read([n for n in columns if n not in index or n in times]))
    table = table.rename(columns=times)
    table.attrs = attrs
    return table


@contextmanager
def _parquet_file(source: Source, texts: list[str] | None = None) -> Iterator[parquet.ParquetFile]:
    problem = f"{source} is cut short, damaged or not Parquet"
    with refusing((pa.ArrowException,), problem), source.open():  # which refuses a missing file
        content = pa.BufferReader(source.read()) if source.member else source.path
        with parquet.ParquetFile(content, read_dictionary=texts) as file:
            yield file


def _to_pandas(table: pa.Table) -> pd.DataFrame:
    """Convert a column at a time, and free each, so that the table is never held twice."""
    pending, columns = dict(zip(table.column_names, table.columns, strict=True)), {}
    del table
    for name in list(pending):
        column = pending.pop(name)
        if pa.types.is_decimal(column.type):
            column = column.cast(pa.string()).cast(pa.float64())  # the direct cast is not exact
        values = column.to_pandas(date_as_object=False)
        is_text = isinstance(values.dtype, pd.CategoricalDtype)
        columns[name] = clean_text(values.array) if is_text else values
    return pd.DataFrame(columns, copy=False)
