"""What the same bets make at the prints, at later trades and at quotes."""

import argparse

from measuring import print_table

import firsttouch as ft


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trades", help="a file or folder of real trades")
    parser.add_argument("quotes", help="the quotes of some of their symbols")
    arguments = parser.parse_args()
    labels = {
        kind: ft.replay(
            arguments.trades, {"fills": {"kind": kind}}, quotes=arguments.quotes
        ).labels.set_index("id")
        for kind in ("print", "trades", "auto")
    }
    rows = []
    for symbol, quoted in labels["auto"].groupby("symbol"):
        if (quoted.fill_kind == "quotes").any():
            same_bets = [table.reindex(quoted.index) for table in labels.values()]
            sums = [f"{table.net_ret.sum():+.1%}" for table in same_bets]
            agree = [f"{(table.meta_label == quoted.meta_label).mean():.1%}" for table in same_bets[:2]]
            rows.append([symbol, len(quoted), *sums, " / ".join(agree)])
    sums = ["Σ `net_ret` at prints", "at trades", "at quotes"]
    print_table(["symbol", "labels", *sums, "same `meta_label` as at quotes: prints / trades"], rows)


if __name__ == "__main__":
    main()
