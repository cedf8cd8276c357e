"""Made-up output tables, full of values that text formats tend to lose."""

import math

import numpy as np
import pyarrow as pa

from firsttouch.connectors.storage.output import OutputWriter
from firsttouch.engine.tables import TIME, schemas

SCHEMAS = schemas(["return_1"])

AWKWARD_NAMES = ["a", "A", "a.b", "a,=1+1", 'say "hi"', "back\\slash", " padded ", "é 名", "f_a", "0", "<b>"]
"""For features."""

TEXTS = [
    "=A1",
    "NA",
    "",
    "null",
    "007",
    "'=x",
    "'",
    " +1",
    "-2",
    "@x",
    "\tq",
    'a"b,c',
    "x\r\ny",
    "é€",
    "a\0b",
]
_VALUES = {
    pa.string(): TEXTS,
    pa.int64(): [0, -1, 2**63 - 1, 2**53 + 1],
    pa.float64(): [0.1 + 0.2, -0.0, 5e-324, 1.7976931348623157e308, math.nan, math.inf, -math.inf, 100.0],
    pa.bool_(): [True, False],
    TIME: [1_700_000_000_123_456_789, 0, -1, 2**63 - 1, -(2**63) + 1, -(2**63)],
    pa.binary(): [b"\xfb\xff\x00", b"", b"=A1"],
}


def awkward_table(name, rows=15, schema=None):
    schema = schema or SCHEMAS[name]
    unknown = [None] if name == "rejects" else []
    choices = [_VALUES[field.type] + unknown for field in schema]
    return pa.table([(values * (rows + 1))[:rows] for values in choices], schema=schema)


def write_awkward_run(folder, out_format, rows=15, run=None, **options):
    with OutputWriter(folder, out_format, SCHEMAS, **options) as out:
        for name in SCHEMAS:
            out.write(name, awkward_table(name, rows))
        out.commit(run or {})


def assert_same_table(found, expected):
    """Exact, with NaN equal to NaN, and -0.0 only to itself. Null is NaN too, except in rejects."""
    assert found.schema == expected.schema
    assert len(found) == len(expected)
    for name in expected.column_names:
        left, right = found[name], expected[name]
        if left.type == pa.float64():
            assert "reason" not in found.schema.names or left.is_null().equals(right.is_null()), name
            bits = [
                np.where(np.isnan(v), np.nan, v).view(np.int64) for v in (left.to_numpy(), right.to_numpy())
            ]
            np.testing.assert_array_equal(*bits, err_msg=name)
        else:
            assert left.equals(right), name
