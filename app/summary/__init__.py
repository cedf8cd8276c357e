"""The closing summary of a replay, about a screen long however many symbols there are."""

from firsttouch.engine.config.config import Config
from firsttouch.results.reader import ResultReader, ResultSource
from firsttouch.results.run_arrays import RunArrays
from firsttouch.summary.counts import input_lines, stage_lines, symbol_lines
from firsttouch.summary.lines import JsonObject, paragraphs
from firsttouch.summary.money import equity_lines, evaluation_lines, money_lines, spread_advice
from firsttouch.summary.problems import breaks, diagnoses, session_hint, warnings

# Past this many rows, the equity curve would take more time and memory than a summary should.
MOST_ROWS_TO_READ = 250_000


def summarise(run: JsonObject, config: Config, rows: ResultSource | None = None) -> str:
    """`run` is as in run.json. `rows` holds its tables, if they were kept."""
    results, arrays, equity = None if rows is None else ResultReader(rows), None, []
    if results and sum(map(results.count, ("bars", "labels", "open", "positions"))) > MOST_ROWS_TO_READ:
        equity = list(
            paragraphs("Equity", ["Too long to work out here: see the report, or ft.equity_stats."])
        )
    elif results:
        arrays = RunArrays.read(results, sorted(run["symbols"]))
        equity = list(equity_lines(run, config, arrays))
    blocks = [
        [*money_lines(run, config), *paragraphs("Advice", spread_advice(run["symbols"], config, arrays))],
        equity,
        [*input_lines(run), *stage_lines(run, config)],
        list(symbol_lines(run["symbols"])),
        list(evaluation_lines(run)),
        [
            *paragraphs("Breaks", breaks(run)),
            *paragraphs("Warning", warnings(run, config)),
            *paragraphs("No labels", diagnoses(run, config)),
            *paragraphs("Hint", session_hint(run, config)),
        ],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)
