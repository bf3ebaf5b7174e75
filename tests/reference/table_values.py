"""Prints what pyarrow reads from each Parquet or CSV file named, as one JSON object a line.

Nested columns are flattened to their leaves. Every value is a string, so that none is rounded.
"""

import json
import sys

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq


def values_of(array, kind):
    if kind == "bytes":
        if pa.types.is_string(array.type):
            array = array.cast(pa.binary())
        return [v if v is None else v.hex() for v in array.to_pylist()]
    if pa.types.is_temporal(array.type):
        array = array.view(pa.int32() if array.type.bit_width == 32 else pa.int64())
    convert = float if kind == "float" else int
    return [v if v is None else repr(convert(v)) for v in array.to_pylist()]


def kind_of(arrow_type):
    if pa.types.is_floating(arrow_type) or pa.types.is_decimal(arrow_type):
        return "float"
    if "string" in str(arrow_type) or "binary" in str(arrow_type):
        return "bytes"
    return "uint" if arrow_type == pa.uint64() else "int"


def leaves(array):
    """Yields each leaf's kind, its depth in lists, and its value in each row."""
    if pa.types.is_struct(array.type):
        for child in array.flatten():
            yield from leaves(child)
    elif pa.types.is_nested(array.type):
        ends = array.offsets.to_pylist()
        spans = list(zip(ends, ends[1:], array.is_valid().to_pylist(), strict=False))
        for kind, depth, values in leaves(array.values):
            yield (
                kind,
                depth + 1,
                [values[a:b] if valid else None for a, b, valid in spans],
            )
    else:
        yield kind_of(array.type), 0, values_of(array, kind_of(array.type))


def read(path):
    if path.endswith(".csv"):
        with open(path) as file:
            separator = ";" if ";" in file.readline() else ","
        return pa.csv.read_csv(path, parse_options=pa.csv.ParseOptions(delimiter=separator))
    return pq.ParquetFile(path).read()


for path in sys.argv[1:]:
    table = read(path)
    columns = [
        {"name": name, "kind": kind, "depth": depth, "values": values}
        for name, column in zip(table.column_names, table.columns, strict=True)
        for kind, depth, values in leaves(column.combine_chunks())
    ]
    print(json.dumps({"path": path, "rows": table.num_rows, "columns": columns}))
