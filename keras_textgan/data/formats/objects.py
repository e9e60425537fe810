"""In-memory sources: lists, dicts, DataFrames and `tf.data` datasets.

Types are recognized by duck typing, so that pandas and TensorFlow are not imported.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from keras_textgan.data.synthetic import FLAG_COLUMN, RESERVED_NAME_MESSAGE, NewRow, TableSchema
from keras_textgan.data.table import LIMITS, Table, check_size, format_cell
from keras_textgan.errors import InputError

_INFINITE_CARDINALITY = -1  # The value of `tf.data.INFINITE_CARDINALITY`.


def read_object(source: Any) -> Table:
    """Converts an in-memory source to a table."""
    if _is_dataframe(source):
        rows = [list(map(format_cell, row)) for row in source.itertuples(index=False, name=None)]
        return Table.from_rows(list(map(str, source.columns)), rows)
    if hasattr(source, "as_numpy_iterator"):
        return _read_items(_iterate_dataset(source))
    if isinstance(source, Mapping):
        return _read_columns(source)
    if not _is_collection(source):
        raise InputError(
            "`source` must be a path, a list, a dict, a DataFrame or a `tf.data.Dataset`. "
            f"Received: source of type {type(source).__name__}"
        )
    return _read_items(source)


def extend_object(source: Any, schema: TableSchema, rows: list[NewRow]) -> Any:
    """Returns a copy of a DataFrame, a dict of columns or a list of dicts, with `rows` appended."""
    if _is_dataframe(source):
        return _extend_dataframe(source, schema, rows)
    if isinstance(source, Mapping) and all(
        isinstance(column, list | tuple) for column in source.values()
    ):
        source_rows = zip(*source.values(), strict=True)
        records = [dict(zip(source, cells, strict=True)) for cells in source_rows]
        records = _extend_records(records, schema, rows)
        return {key: [record[key] for record in records] for key in records[0]}
    if isinstance(source, list | tuple) and all(isinstance(item, Mapping) for item in source):
        return _extend_records(list(source), schema, rows)
    raise InputError(
        f"To add a {FLAG_COLUMN!r} column, `source` must be a DataFrame, a dict of lists or a list "
        f"of dicts. Received: source of type {type(source).__name__}"
    )


def _is_dataframe(value: Any) -> bool:
    return hasattr(value, "itertuples")


def _is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _read_columns(source: Mapping[Any, Any]) -> Table:
    columns = [
        list(map(format_cell, column.values() if isinstance(column, Mapping) else column))
        for column in source.values()
        if _is_collection(column)
    ]
    if len(columns) != len(source) or len(set(map(len, columns))) > 1:
        raise InputError(
            "The values of a dict must be columns of equal length. "
            f"Received: keys={str(list(source))[:200]}"
        )
    return Table(list(map(str, source)), columns)


def _read_items(source: Iterable[Any]) -> Table:
    items = list(islice(source, LIMITS["rows"] + 1))
    check_size(len(items), "rows")
    if any(isinstance(item, Mapping) for item in items):
        # A string among dicts is a record that has only a text.
        items = [item if isinstance(item, Mapping) else {"text": item} for item in items]
        keys = dict.fromkeys(
            key for item in items for key, value in item.items() if format_cell(value)
        )
        check_size(len(keys), "columns")
        columns = [[format_cell(item.get(key)) for item in items] for key in keys]
        return Table(list(map(str, keys)), columns)
    rows = [list(map(format_cell, item if _is_collection(item) else [item])) for item in items]
    width = max(map(len, rows), default=0)
    return Table.from_rows(["text", "label"][:width] if width <= 2 else [""] * width, rows)


def _iterate_dataset(dataset: Any) -> Iterator[Any]:
    if dataset.cardinality() == _INFINITE_CARDINALITY:
        raise InputError(
            "The dataset must be finite. Remove `.repeat()`. Received: infinite cardinality"
        )
    # `keras.utils.text_dataset_from_directory` yields class ids, and sets this attribute.
    class_names = getattr(dataset, "class_names", None)
    specs = dataset.element_spec
    if isinstance(specs, Mapping):
        specs = tuple(specs.values())
    if all(spec.shape.rank for spec in (specs if isinstance(specs, tuple) else [specs])):
        dataset = dataset.unbatch()
    for item in dataset.as_numpy_iterator():
        if class_names and isinstance(item, tuple):
            class_id = item[1].argmax() if item[1].size > 1 else item[1].item()
            item = item[0], class_names[int(class_id)]
        yield item


def _extend_records(
    records: list[Any], schema: TableSchema, rows: list[NewRow]
) -> list[dict[Any, Any]]:
    keys = {str(key): key for record in records for key in record}
    text_key = keys[schema.table.names[schema.text_index]]
    label_key = keys[schema.table.names[schema.label_index]]
    flag_key = schema.flag_name
    if any(isinstance(record.get(flag_key), Mapping | list) for record in records):
        raise InputError(RESERVED_NAME_MESSAGE)
    records = [{**record, flag_key: record.get(flag_key, False)} for record in records]
    template = dict.fromkeys(keys.values())
    template[flag_key] = _get_true_flag(records[0][flag_key], schema)
    return records + [
        {**template, text_key: row.text, label_key: records[row.template_index][label_key]}
        for row in rows
    ]


def _get_true_flag(existing_flag: Any, schema: TableSchema) -> str | bool:
    """Returns the flag of a generated row, with the type of `existing_flag`."""
    return schema.true_string if isinstance(existing_flag, str) else True


def _extend_dataframe(frame: Any, schema: TableSchema, rows: list[NewRow]) -> Any:
    import numpy
    import pandas

    columns = []
    # Positional indexing, because column names and index values may repeat.
    for index in range(frame.shape[1]):
        column = frame.iloc[:, index].reset_index(drop=True)
        if index == schema.text_index:
            column = _append_values(column, [row.text for row in rows])
        elif index == schema.label_index:
            column = column.take([*range(len(frame)), *(row.template_index for row in rows)])
        elif index == schema.flag_index:
            flags = [_get_true_flag(column.iloc[row.template_index], schema) for row in rows]
            column = _append_values(column, flags)
        else:
            # Missing values would convert NumPy integers to floats, and booleans to objects.
            if rows and isinstance(column.dtype, numpy.dtype) and column.dtype.kind in "iub":
                column = column.convert_dtypes()
            column = column.reindex(range(len(frame) + len(rows)))
        columns.append(column.reset_index(drop=True))
    result = pandas.concat(columns, axis=1)
    result.columns = frame.columns
    if schema.flag_index is None:
        result[FLAG_COLUMN] = [False] * len(frame) + [True] * len(rows)
    result.index = _extend_index(frame.index, len(rows))
    result.attrs = dict(frame.attrs)
    return result


def _append_values(column: Any, values: list[Any]) -> Any:
    import pandas

    if isinstance(column.dtype, pandas.CategoricalDtype):
        categories = set(column.cat.categories)
        new_categories = [value for value in dict.fromkeys(values) if value not in categories]
        column = column.cat.add_categories(new_categories)
    elif values and column.dtype.kind not in ("OUS" if isinstance(values[0], str) else "b"):
        column = column.astype(object)
    return pandas.concat([column, pandas.Series(values, dtype=column.dtype)])


def _extend_index(index: Any, row_count: int) -> Any:
    """Appends consecutive integers, numbered strings, or missing values, by the type of `index`."""
    import pandas

    if index.dtype.kind in "iu":
        start = int(index.max()) + 1
        new_index = pandas.RangeIndex(start, start + row_count)
    elif index.inferred_type == "string":
        names = [f"{FLAG_COLUMN}-{len(index) + offset}" for offset in range(row_count)]
        new_index = pandas.Index(names, dtype=index.dtype)
    else:
        new_index = index.take([-1] * row_count, allow_fill=True, fill_value=float("nan"))
    return index.append(new_index.set_names(index.names)) if row_count else index.copy()
