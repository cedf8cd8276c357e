"""Made-up rows in each vendor's layout."""

import datetime as dt
import re
import shlex
import zipfile
from pathlib import Path
from types import SimpleNamespace

import databento_dbn as dbn
import pandas as pd
import pyarrow as pa
import pytest

from firsttouch.connectors.sources.layouts.vendor_files import VENDOR_FILES
from firsttouch.connectors.sources.layouts.vendor_messages import VENDOR_MESSAGES
from firsttouch.connectors.sources.options import SOURCES
from firsttouch.connectors.storage.output import read_run
from firsttouch.engine.config.config import Config
from support.command_line import firsttouch
from support.sources import Row, ns, read, refusal, write

NOON = ns("2024-01-02 12:00")
MS, US = NOON // 10**6, NOON // 1000
BITMEX = "timestamp,symbol,side,size,price,tickDirection,trdMatchID,grossValue,homeNotional,foreignNotional"
TARDIS = "exchange,symbol,timestamp,local_timestamp,id,side,price,amount"
DATABENTO = "ts_recv,ts_event,rtype,publisher_id,instrument_id,action,side,depth,price,size,flags,symbol"
POLYGON = (
    "ticker,conditions,correction,exchange,id,participant_timestamp,price,sequence_number,sip_timestamp,size"
)
TAQ = "Time|Exchange|Symbol|Sale Condition|Trade Volume|Trade Price|Trade Correction Indicator|Trade Id"
BYBIT_MESSAGE = f'{{"T":{MS},"s":"BTCUSD","S":"Buy","v":"3","p":"41001","i":"x","BT":false'

# Each holds one trade at noon UTC, of 2 at 10.5: the file, its lines, and the symbol and side that it gives.
DOWNLOADS = {
    "BTCUSDT-aggTrades-2024-01-02.zip": ([f"7,10.5,2,70,71,{MS},True,True"], "BTCUSDT", -1),
    "BTCUSDT-trades-2024-01-02.zip": ([f"7,10.5,2,21.0,{US},False,True"], "BTCUSDT", 1),
    "ETHUSDT-trades-2024-01.csv": (
        ["id,price,qty,quote_qty,time,is_buyer_maker", f"7,10.5,2,21,{MS},true"],
        "ETHUSDT",
        -1,
    ),
    "20240102.csv.gz": (
        [BITMEX, "2024-01-02D12:00:00.000000000,ADAH24,Buy,2,10.5,PlusTick,a-1,9,2,21"],
        "ADAH24",
        1,
    ),
    "BTCUSDT2024-01-02.csv.gz": (
        [BITMEX, f"{MS // 1000}.0,BTCUSDT,Sell,2,10.5,PlusTick,a-1,9,2,21"],
        "BTCUSDT",
        -1,
    ),
    "BTCUSDT_2024-01-02.csv.gz": (
        ["id,timestamp,price,volume,side,rpi", f"1,{MS},10.5,2,sell,0"],
        "BTCUSDT",
        -1,
    ),
    "XBTEUR.csv": ([f"{MS // 1000},10.5,2"], "XBTEUR", 0),
    "bitstampUSD.csv.gz": ([f"{MS // 1000},10.5,2"], "bitstampUSD", 0),
    "okex_trades_2024-01-02_BTC-USDT.csv.gz": (
        [TARDIS, f"okex,BTC-USDT,{US},{US + 9},7,buy,10.5,2"],
        "BTC-USDT",
        1,
    ),
    "glbx-mdp3-20240102.trades.csv.zst": (
        [DATABENTO, f"{NOON + 9},{NOON},0,1,5,T,A,0,10500000000,2,0,ESH4"],
        "ESH4",
        -1,
    ),
    "trades_v1/2024-01-02.csv.gz": ([POLYGON, f'MSFT,"1,37",0,4,1,{NOON - 9},10.5,1,{NOON},2'], "MSFT", 0),
    "data/equity/usa/tick/spy/20240102_trade.zip": (["25200000,105000,2,P,1,0"], "SPY", 0),
    "EQY_US_ALL_TRADE_20240102.gz": (
        [TAQ, "070000000000000|N|NA|@|2|10.5|00|1", "END|20240102|1|||||"],
        "NA",
        0,
    ),
    "data/crypto/coinbase/tick/btcusd/20240102_trade.zip": (["43200000,10.5,2"], "BTCUSD", 0),
    "alpaca.csv": (
        ["symbol,timestamp,exchange,price,size,id,conditions,tape", "A,2024-01-02 12:00Z,V,10.5,2,1,['@'],C"],
        "A",
        0,
    ),
    "wrds.csv": (["date,time_m,sym_root,size,price", "2024-01-02,07:00:00,F,2,10.5"], "F", 0),
    "IVE.txt": (["01/02/2024,07:00:00,10.5,10.4,10.6,2"], "IVE", 0),
    "ES.csv": (["Date and Time,Price,Volume", "2024/01/02 12:00:00.000,10.5,2"], "ES", 0),
    "WIN.csv": (["time,bid,ask,last,volume,time_msc,flags", f"{MS // 1000},10,11,10.5,2,{MS},88"], "WIN", -1),
    "AAPL_2024-01-02_34200000_57600000_message_1.csv": (["25200.0,4,7,2,105000,-1"], "AAPL", 1),
    "data/future/cme/tick/es/20240102_es_tick_trade_202403.csv": (["43200000,10.5,2,,,0"], "ES_202403", 0),
    "BTC-USDT-trades-2024-01-02.zip": (
        ["instrument_name,trade_id,side,price,size,created_time", f"BTC-USDT,7,buy,10.5,2,{MS}"],
        "BTC-USDT",
        1,
    ),
    "deribit.jsonl": (
        [
            f'{{"timestamp":{MS},"price":10.5,"amount":2,"direction":"buy","instrument_name":"A","trade_id":1}}'
        ],
        "A",
        1,
    ),
    "okx.jsonl": ([f'{{"instId":"A","tradeId":"1","px":"10.5","sz":"2","side":"buy","ts":"{MS}"}}'], "A", 1),
    "kraken.json": ([f'{{"result":{{"A":[["10.5","2",{MS // 1000},"s","l","",1]]}}}}'], "A", -1),
    "futures.jsonl": (
        [f'{{"product_id":"A","side":"buy","seq":1,"time":{MS},"qty":2,"price":10.5}}'],
        "A",
        1,
    ),
    "binance.jsonl": ([f'{{"e":"aggTrade","s":"A","a":1,"p":"10.5","q":"2","T":{MS},"m":true}}'], "A", -1),
    "coinbase.jsonl": (
        [
            '{"type":"match","trade_id":1,"side":"sell","size":"2","price":"10.5","product_id":"A","time":"2024-01-02T12:00:00Z"}'
        ],
        "A",
        1,
    ),
    "bitmex.jsonl": (
        [
            '{"table":"trade","data":[{"timestamp":"2024-01-02T12:00:00Z","symbol":"A","side":"Buy","size":2,"price":10.5}]}'
        ],
        "A",
        1,
    ),
    "bybit.jsonl": (
        [
            f'{{"topic":"publicTrade.A","data":[{{"T":{MS},"s":"A","S":"Sell","v":"2","p":"10.5","i":"x","BT":false}}]}}'
        ],
        "A",
        -1,
    ),
    "polygon.jsonl": ([f'[{{"ev":"T","sym":"A","x":4,"i":"1","p":10.5,"s":2,"t":{MS},"q":9}}]'], "A", 0),
    "alpaca.jsonl": (['[{"T":"t","S":"A","i":1,"x":"V","p":10.5,"s":2,"t":"2024-01-02T12:00:00Z"}]'], "A", 0),
    "cryptofeed.jsonl": (
        [
            f'{{"exchange":"X","symbol":"A","side":"sell",'
            f'"amount":2,"price":10.5,"id":null,"timestamp":{MS / 1000}}}'
        ],
        "A",
        -1,
    ),
}
NEEDS_SOURCE = {"XBTEUR.csv": "kraken", "bitstampUSD.csv.gz": "bitcoincharts"}


def download(folder, name):
    path = write(folder / name, *DOWNLOADS[name][0])
    text = path.read_bytes()
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(f"{path.stem}.csv", text)
    else:
        with pa.output_stream(path) as file:
            file.write(text)
    return path


def write_dbn(path):
    day = dt.date(2024, 1, 2)
    interval = SimpleNamespace(start_date=day, end_date=day + dt.timedelta(1), symbol="5")
    metadata = dbn.Metadata(
        dataset="GLBX.MDP3",
        start=NOON,
        stype_in=dbn.SType.RAW_SYMBOL,
        stype_out=dbn.SType.INSTRUMENT_ID,
        schema=dbn.Schema.TRADES,
        mappings=[SimpleNamespace(raw_symbol="ESH4", intervals=[interval])],
    )
    trade = dbn.TradeMsg(1, 5, NOON, 10_500_000_000, 2, dbn.Action.TRADE, dbn.Side.BID, 0, NOON + 9)
    with pa.output_stream(path) as file:
        file.write(metadata.encode() + bytes(trade))
    return path


@pytest.mark.parametrize("name", DOWNLOADS)
def test_a_download_reads_as_it_is(tmp_path, name):
    _, symbol, side = DOWNLOADS[name]
    found = read(download(tmp_path, name), source=NEEDS_SOURCE.get(name))
    assert (found.rows, found.unread) == ([Row(NOON, symbol, 10.5, 2, side)], [])
    assert found.assumed.startswith("Read as ")


def test_dbn_reads_with_its_symbols_and_is_refused_when_cut_short(tmp_path):
    path = write_dbn(tmp_path / "trades.dbn")
    assert read(path).rows == [Row(NOON, "ESH4", 10.5, 2, 1)]
    path.write_bytes(path.read_bytes()[:-5])
    assert "cut short" in refusal(path)


@pytest.mark.slow
def test_every_command_on_the_vendors_page_works(tmp_path, monkeypatch):
    page = (Path(__file__).parents[3] / "docs" / "vendors.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    for name in DOWNLOADS:
        download(tmp_path, name)
    write_dbn(tmp_path / "glbx-mdp3-20240102.trades.dbn.zst")
    assumed = ""
    for command in re.findall(r"`firsttouch (replay [^`]+)`", page):
        finished = firsttouch(*shlex.split(command), "--out", "out")
        assert finished.code == 0, (command, finished.err)
        assert read_run("out")["counts"]["used"] == 1, command
        assumed += " ".join(read_run("out")["assumptions"]).lower()
    assert [source for source in SOURCES if source.replace("-", " ") not in assumed] == []


@pytest.mark.parametrize("command", ["replay", "publish", "run", "compare"])
def test_the_help_lists_every_declared_vendor_and_the_roles(command):
    shown = firsttouch(command, "--help").out
    assert all(layout.source in shown for layout in (*VENDOR_FILES, *VENDOR_MESSAGES))
    assert "primary_side" in shown


def test_a_source_that_does_not_fit_is_refused(tmp_path):
    assert "--source taq expects" in refusal(download(tmp_path, "XBTEUR.csv"), source="taq")


def test_a_renamed_lean_file_asks_for_its_source_and_then_its_date(tmp_path):
    path = write(tmp_path / "SPY.csv", "25200000,105000,2,P,1,0")
    assert "--source lean" in refusal(path)
    assert "--date" in refusal(path, source="lean")
    assert read(path, source="lean", date="2024-01-02").rows == [Row(NOON, "SPY", 10.5, 2)]


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("spy/20240102_trade.csv", ["1,105000,2,P,1,0", "2,990000,2,P,1,1"]),
        ("TRADE_20240102", [TAQ, "070000000000000|N|A|@|2|10.5|00|1", "070001000000000|N|A|@|2|99|08|2"]),
        ("polygon.csv", [POLYGON, f"A,,0,4,1,1,10.5,1,{NOON},2", f"A,,10,4,1,1,99,1,{NOON},2"]),
    ],
)
def test_flagged_prints_are_counted_and_skipped_unless_wanted(tmp_path, name, lines):
    found = read(path := write(tmp_path / name, *lines))
    assert (found.column("price"), found.skipped) == ([10.5], {"flagged": 1})
    assert read(path, keep_flagged=True).column("price") == [10.5, 99]


@pytest.mark.parametrize("row", ["070000000000000|N|A|@|2|{0}|{0:02}|1", f"A,,{{0}},4,1,1,{{0}},1,{NOON},2"])
def test_a_corrected_trade_stands_once_and_errors_and_cancels_do_not(tmp_path, row):
    rows = (row.format(code) for code in (1, 7, 8, 10, 11, 12))
    found = read(write(tmp_path / "TRADE_20240102", TAQ if "|" in row else POLYGON, *rows))
    assert (found.column("price"), found.skipped) == ([1], {"flagged": 5})


def test_taq_from_wrds_keeps_classes_of_shares_apart(tmp_path):
    rows = [
        f"20240102,7:00:00.000000000,{rest},2,10.5" for rest in ("BRK,A,00", "BRK,B,01", "F,,00", "F,,08")
    ]
    path = write(tmp_path / "query.csv", "DATE,TIME_M,SYM_ROOT,SYM_SUFFIX,TR_CORR,SIZE,PRICE", *rows)
    expected = [Row(NOON, symbol, 10.5, 2) for symbol in ("BRK.A", "BRK.B", "F")]
    assert read(path).rows == read(pd.read_csv(path)).rows == expected


def test_only_the_trades_of_a_databento_book_are_read(tmp_path):
    rows = [f"{NOON},{NOON},1,1,5,{action},N,0,10.5,2,0,ESH4" for action in "ATFC"]
    found = read(write(tmp_path / "mbo.csv", DATABENTO, *rows))
    assert (found.rows, found.skipped) == ([Row(NOON, "ESH4", 10.5, 2, 0)], {"not_a_trade": 3})


@pytest.mark.parametrize(
    ("name", "lines", "dollars"),
    [
        ("bitmex.csv", [BITMEX, "2024-01-02D12:00:00,XBTUSD,Buy,300,41001,PlusTick,a,9,0.0073,300"], 300),
        ("quanto.csv", [BITMEX, "2024-01-02D12:00:00,ETHUSD,Buy,300,2000,PlusTick,a,9,12,24000"], 24_000),
        ("bybit.csv", [BITMEX, f"{MS // 1000},BTCUSD,Buy,300,41001,PlusTick,a,9,300,0.0073"], 300),
        ("BTCUSD_2024-01-02.csv", ["id,timestamp,price,volume,side,rpi", f"1,{MS},41001,3,buy,0"], 123_003),
        ("spot.jsonl", [BYBIT_MESSAGE + "}"], 123_003),
        ("inverse.jsonl", [BYBIT_MESSAGE + ',"L":"PlusTick"}'], 3),
        ("dated.csv", [TARDIS, f"BINANCE_DELIVERY,BTC-USD-24H29,{US},{US},1,buy,41001,3"], 300),
        ("okx.csv", [TARDIS, f"okex-swap,ETH-USD-SWAP,{US},{US},1,buy,2000,3"], 30),
        ("deribit.csv", [TARDIS, f"deribit,BTC-PERPETUAL,{US},{US},1,buy,41001,300"], 300),
        ("spot.csv", [TARDIS, f"kraken,XBTUSD,{US},{US},1,buy,41001,3"], 123_003),
        ("BTCUSD_PERP-aggTrades-2024-01.csv", [f"1,41001,3,1,1,{MS},true"], 300),
    ],
)
def test_price_times_size_is_the_money_that_changed_hands(tmp_path, name, lines, dollars):
    [tick] = read(write(tmp_path / name, *lines)).rows
    assert dollars <= tick.price * tick.size <= dollars * (1 + 1e-15)


@pytest.mark.parametrize(
    ("ticks", "size"),
    [({"inverse": True}, 300), ({"inverse": True, "multiplier": 100}, 3), ({"multiplier": 100}, 3 / 50)],
)
def test_what_the_config_says_of_a_contract_is_not_applied_twice(tmp_path, ticks, size):
    path = write(tmp_path / "BTCUSD_PERP-aggTrades-2024-01.csv", f"1,50,3,1,1,{MS},true")
    assert read(path, Config(symbols={"BTCUSD_PERP": {"ticks": ticks}})).column("size") == [size]


@pytest.mark.parametrize(
    ("name", "lines", "word"),
    [
        ("a.csv", ["time,bid_size,ask_size", f"{MS},3,4"], "quotes"),
        ("a.csv", ["timestamp,is_snapshot,side,price,amount", f"{US},true,bid,1,2"], "quotes"),
        ("a.jsonl", ['{"u":1,"s":"A","b":"1","B":"2","a":"3","A":"4"}'], "quotes"),
        ("a.jsonl", ['{"e":"kline","s":"A","k":{}}'], "candles"),
        ("a.csv", ["Date,Open,High,Low,Close,Volume", "2024-01-02,10,12,9,11,500"], "candles"),
        ("a.csv", [f"{MS},10,12,9,11,500,{MS + 59_999},1,2,3,4,0"], "candles"),
        ("a.txt", ["01/22/2024,09:30,10,12,9,11,500"], "candles"),
    ],
)
def test_candles_and_quotes_that_cannot_be_used_are_refused_by_name(tmp_path, name, lines, word):
    path = write(tmp_path / name, *lines)
    assert f"these are {word}" in refusal(path)
    if word == "candles" and path.suffix != ".jsonl":
        [bar] = read(path, from_bars=True).rows
        assert (bar.price, bar.size) == (11, 500)


def test_a_vendors_own_columns_are_not_offered_as_features(tmp_path):
    for name in DOWNLOADS:
        assert "not used" not in read(download(tmp_path, name), source=NEEDS_SOURCE.get(name)).assumed, name
