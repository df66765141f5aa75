"""Parquet, through pyarrow. Columns of lists, objects or bytes are left out."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from headscope.model.errors import missing_extra
from headscope.model.tables.source import MOST_UNPACKED, FileSource
from headscope.model.tables.table import Record, Table, TableOptions, column_question

_BATCH_ROWS = 1024


def read_parquet(source: FileSource, options: TableOptions) -> Table:
    with _opened(source) as file:
        columns = [field.name for field in file.schema_arrow if _is_plain(field.type)]
        groups = (file.metadata.row_group(index) for index in range(file.num_row_groups))
        size = sum(group.total_byte_size for group in groups)
        source.check_unpacked(max(size, file.metadata.num_rows * len(columns)), file.metadata.num_rows)
    # Dictionary encoding stores a repeated value once, so a batch may be that many times the file's size.
    batch_rows = min(_BATCH_ROWS, 4 * MOST_UNPACKED // max(1, size)) if source.in_request else _BATCH_ROWS

    def records() -> Iterator[Record]:
        number = unpacked = 0
        with _opened(source) as file:
            for batch in file.iter_batches(batch_rows, columns=columns, use_threads=False):
                source.check_unpacked(unpacked := unpacked + batch.nbytes, number)
                for values in zip(*map(_values, batch.columns), strict=True):
                    number += 1
                    yield Record(number, dict(zip(batch.column_names, values, strict=True)))

    question = column_question(source.name, columns, options)
    return Table(source.name, "a Parquet file", columns, options.find(columns), records, question)


@contextmanager
def _opened(source: FileSource) -> Iterator[Any]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise missing_extra(f"{source.name} is a Parquet file, which", "parquet") from None
    with source.open() as file:
        try:
            yield pyarrow.parquet.ParquetFile(file, pre_buffer=False)
        except pyarrow.ArrowException, OSError, UnicodeDecodeError:
            raise source.damaged("Parquet file") from None


def _is_plain(type: Any) -> bool:
    from pyarrow import types

    if types.is_dictionary(type):
        return _is_plain(type.value_type)
    tests = (
        types.is_primitive,
        types.is_decimal,
        types.is_string,
        types.is_large_string,
        types.is_string_view,
    )
    return any(test(type) for test in tests)


def _values(column: Any) -> list[object]:
    """Dates and times are written out, since Python's own cannot hold them all."""
    from pyarrow import types

    return list((column.cast("string") if types.is_temporal(column.type) else column).to_pylist())
