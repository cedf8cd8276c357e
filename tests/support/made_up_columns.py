"""Declares more input columns, one of each type, and prints as JSON what the connectors then make of them.

    python made_up_columns.py FOLDER

It is a script because the connectors read the declaration once, when they are imported.
"""

import json
import sys
from pathlib import Path

import pandas as pd

from firsttouch.engine import ticks
from firsttouch.engine.ticks import NO_SIGN, Column, Place, ValueType

MADE_UP = [
    Column("fee", ValueType.AMOUNT),
    Column("settled", ValueType.TIME, absent=-(2**63)),
    Column("limit_price", ValueType.PRICE),
    Column("weight", ValueType.AMOUNT, absent=1.0),
    Column("hedge_side", ValueType.SIDE, absent=0),
    Column("mood", ValueType.SIGN, absent=NO_SIGN),
]
NAMES = [column.name for column in MADE_UP]


def declare():
    """`fee` is required, and the others are optional."""
    ticks.COLUMNS.update(zip(NAMES, MADE_UP, strict=True))
    trade = ticks.TRADE
    ticks.TRADE = trade._replace(required=(*trade.required, NAMES[0]), optional=(*trade.optional, *NAMES[1:]))
    ticks.ROW_KINDS = tuple(ticks.TRADE if kind is trade else kind for kind in ticks.ROW_KINDS)


def shown(batches):
    batches = list(batches)
    values = {name: [x for batch in batches for x in batch.column(name).tolist()] for name in NAMES}
    values = {name: [None if x != x else x for x in column] for name, column in values.items()}
    return values | {"unread": [reject.reason for batch in batches for reject in batch.unread]}


def main(folder):
    from typer.testing import CliRunner

    from firsttouch.cli.main import app
    from firsttouch.connectors.sources import ReadOptions, open_ticks
    from firsttouch.connectors.sources.messages import MessageReader
    from firsttouch.connectors.wire.decoder import Decoder
    from firsttouch.connectors.wire.frames import encode_frame
    from firsttouch.connectors.wire.single import encode_ticks
    from firsttouch.engine.errors import InputError

    def read(source, **options):
        try:
            return shown(open_ticks(source, ReadOptions.of(**options)))
        except InputError as error:
            return str(error)

    def decoded(messages, reader=None):
        """With no reader, the messages must take the fast path."""
        batches = Decoder(reader, ReadOptions()).decode(messages, lambda number: Place(offset=number))
        return shown(one.batch for one in batches)

    [batch] = open_ticks(folder / "good.csv")
    table = pd.read_csv(folder / "good.csv", parse_dates=["settled"])
    table.to_parquet(folder / "good.parquet")
    as_json = encode_ticks(batch, "json")
    return {
        "csv": shown([batch]),
        "table": read(table),
        "parquet": read(folder / "good.parquet"),
        "msgpack": decoded(encode_ticks(batch, "msgpack")),
        "json": decoded(as_json),
        "frame": decoded([encode_frame(batch)]),
        "other keys": decoded([b'{"note":1,' + one[1:] for one in as_json], MessageReader(ReadOptions())),
        "messages": [json.loads(one) for one in as_json],
        "scaled": read(folder / "good.csv", price_scale=10),
        "chosen": read(folder / "good.csv", columns="weight=size"),
        "bad": read(folder / "bad.csv"),
        "no fee": read(table.drop(columns="fee")),
        "help": CliRunner().invoke(app, ["replay", "--help"]).output,
    }


if __name__ == "__main__":
    declare()
    print(json.dumps(main(Path(sys.argv[1]))))
