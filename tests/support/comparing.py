"""Sets the engine's rows against a reference's."""

import numpy as np


def assert_same(actual, expected, columns):
    assert len(actual) == len(expected)
    for name in columns if len(actual) else ():
        ours, theirs = actual[name], np.array([row[name] for row in expected])
        if ours.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-15, err_msg=name)
        else:
            assert (ours.astype("int64") if name.endswith("ts") else ours).tolist() == theirs.tolist(), name
