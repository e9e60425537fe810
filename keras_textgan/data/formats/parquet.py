"""Parquet, through the optional dependency pyarrow."""

import io
import json
from typing import Any

from keras_textgan.data.formats.objects import read_object
from keras_textgan.data.synthetic import FLAG_COLUMN, NewRow, TableSchema
from keras_textgan.data.table import Table, check_size
from keras_textgan.errors import InputError

SIGNATURE = b"PAR1"

_NULLABLE_DTYPES = {
    "bool": "boolean",
    **{f"int{bits}": f"Int{bits}" for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": f"UInt{bits}" for bits in (8, 16, 32, 64)},
}


class ParquetLayout:
    """The layout of a Parquet file. The writer reads the schema from the file itself."""

    suffixes = (".parquet", ".pq")


def read_parquet(content: bytes) -> Table:
    """Reads a Parquet file."""
    try:
        import pyarrow as pa
        import pyarrow.parquet as pq
    except ImportError:
        raise InputError(
            "Reading Parquet requires pyarrow, the `parquet` extra. Run: pip install pyarrow"
        ) from None

    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        row_groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_size(sum(group.total_byte_size for group in row_groups), "bytes")
        check_size(file.metadata.num_rows, "rows")
        table = read_object(file.read().to_pydict())
    except (pa.ArrowException, OSError) as error:
        raise InputError("The Parquet file is truncated or corrupt. Copy it again.") from error
    table.layout = ParquetLayout()
    return table


def extend_parquet(content: bytes, schema: TableSchema, rows: list[NewRow]) -> tuple[bytes, int]:
    """Appends `rows`, preserving the column types, the metadata and the compression."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    file = pq.ParquetFile(pa.BufferReader(content))
    table = file.read()
    if schema.flag_index is None:
        table = table.append_column(FLAG_COLUMN, pa.repeat(False, len(table)))
    codec = file.metadata.row_group(0).column(0).compression.replace("UNCOMPRESSED", "NONE")
    index_names = (table.schema.pandas_metadata or {}).get("index_columns", [])
    output = io.BytesIO()
    try:
        fields, columns = zip(
            *(
                _build_new_cells(field, column, schema, rows, field.name in index_names)
                for field, column in zip(table.schema, table.columns, strict=True)
            ),
            strict=True,
        )
        arrow_schema = pa.schema(fields, table.schema.metadata)
        new_table = pa.table(list(columns), schema=arrow_schema)
        table = pa.concat_tables([table.cast(arrow_schema), new_table])
        table = _update_pandas_metadata(table, len(rows))
        pq.write_table(table, output, compression=codec.removesuffix("_RAW"))
        pq.read_table(pa.BufferReader(output.getvalue()))  # Some null cells fail only when read.
    except pa.ArrowException as error:
        raise InputError(
            "The text column must have a string type, and the other columns must allow nulls. "
            f"Received: {str(error).splitlines()[0]}"
        ) from error
    return output.getvalue(), len(rows)


def _build_new_cells(
    field: Any, column: Any, schema: TableSchema, rows: list[NewRow], is_index: bool
) -> tuple[Any, Any]:
    """Returns the output field of a column, and the array of its cells in `rows`."""
    import pyarrow as pa

    if field.name == schema.table.names[schema.text_index]:
        if pa.types.is_dictionary(field.type):  # A narrow index type would overflow.
            field = field.with_type(pa.dictionary(pa.int32(), field.type.value_type))
        return field, pa.array([row.text for row in rows], field.type)
    if field.name == schema.table.names[schema.label_index]:
        # `take` does not support every string type.
        chunks = [column.slice(row.template_index, 1).combine_chunks() for row in rows]
        return field, pa.concat_arrays(chunks or [pa.array([], field.type)])
    if field.name == schema.flag_name:
        if pa.types.is_null(field.type):
            field = field.with_type(pa.bool_())
        flag = True if pa.types.is_boolean(field.type) else schema.true_string
        return field, pa.array([flag] * len(rows), field.type)
    if is_index and pa.types.is_int64(field.type):
        # pandas reads an integer index with nulls as floats, regardless of the metadata.
        start = 1 + max(column.drop_null().to_pylist(), default=-1)
        return field, pa.array(range(start, start + len(rows)), field.type)
    return field.with_nullable(True), pa.nulls(len(rows), field.type)


def _update_pandas_metadata(table: Any, added_row_count: int) -> Any:
    """Returns `table` with the metadata that pandas needs to restore its dtypes and its index."""
    metadata = table.schema.pandas_metadata or {"index_columns": [], "columns": []}
    # A `RangeIndex` is stored only as metadata, which pandas ignores if the length differs.
    for index in metadata["index_columns"]:
        if isinstance(index, dict):
            index["stop"] += index["step"] * added_row_count
    # Without a nullable dtype, pandas reads integers with nulls as floats, which rounds large ids.
    entries = {entry.get("field_name", entry["name"]): entry for entry in metadata["columns"]}
    for field, column in zip(table.schema, table.columns, strict=True):
        name, dtype = field.name, str(field.type)
        if dtype in _NULLABLE_DTYPES and column.null_count:
            entry = entries.setdefault(
                name, {"name": name, "field_name": name, "pandas_type": dtype, "metadata": None}
            )
            if entry.get("numpy_type", dtype) == dtype:
                entry["numpy_type"] = _NULLABLE_DTYPES[dtype]
    if not entries:
        return table
    metadata["columns"] = list(entries.values())
    return table.replace_schema_metadata(
        (table.schema.metadata or {}) | {b"pandas": json.dumps(metadata)}
    )
