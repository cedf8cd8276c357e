"""Live rows are a replay's rows, however the ticks were sent and the workers were run."""

import asyncio
import json

import pandas as pd
import pytest
from aiokafka import AIOKafkaProducer

from firsttouch.connectors.storage.output import read_run, read_table
from support.faults import Feed
from support.live import BETTING, BUSY, as_messages, assert_same_results, damage, tape, with_quotes
from support.workers import wait_until

GROUP = ("--set", 'groups.market.symbols=["AAA", "BBB", "CCC"]')


def test_the_real_equities_on_three_partitions_and_two_workers_export_as_their_replay(app, real_data):
    equities = real_data / "us_equities.parquet"
    app.broker.create_topic(app.topic, 3)
    workers = [app.start(), app.start()]
    wait_until(
        lambda: sorted(w.metric("firsttouch_streaming") or 0 for w in workers) == [1, 2], "a shared load"
    )
    # Kafka's hash happens to put SPY, BAC and IBM on one partition of three. This gives each its own.
    feed = Feed(app, pd.read_parquet(equities), faults_to_come=0)
    feed.finishing = True
    feed.run()
    wait_until(lambda: sum(w.metric("firsttouch_ticks_total") for w in workers) == 2_587_475, "all ticks")
    assert all(worker.metric("firsttouch_ticks_total") for worker in workers)
    assert [worker.stop() for worker in workers] == [0, 0]

    exported = app.export()
    assert_same_results(exported, app.replay(equities))
    assert read_table(exported, "labels")["score"].to_pandas().nunique() > 500


def test_the_real_equities_as_publish_sends_them_export_as_their_replay(app, real_data):
    app.publish(equities := real_data / "us_equities.parquet", "--partitions", 3)
    app.run()
    assert_same_results(app.export(), app.replay(equities))


def test_the_real_equities_with_their_quotes_export_as_their_replay(app, real_data):
    trades, quotes = real_data / "us_equities.parquet", real_data / "lean_extra" / "equity" / "usa" / "tick"
    app.publish(trades, "--quotes", quotes)
    app.run(*(ungated := ("--set", "meta.gate=false", "--set", "symbols.BAC.meta.model=none")))

    assert_same_results(exported := app.export(), app.replay(trades, "--quotes", quotes, *ungated))
    run = read_run(exported)
    assert run["evaluation"]["fills"]["kinds"]["quotes"] > 100 < run["tables"]["positions"]["rows"]


@pytest.mark.parametrize(("tick_format", "out_format"), [("msgpack", "json"), ("json", "msgpack")])
def test_one_tick_a_message_gives_the_replay_in_either_encoding(app, tick_format, out_format):
    ticks = tape()
    ticks.loc[5000, "price"], ticks.loc[6000, "size"] = float("inf"), float("inf")
    app.publish(ticks := with_quotes(ticks), "--partitions", 2, "--format", tick_format)
    app.run(*BETTING, "--out-format", out_format)

    exported, replayed = app.export(), app.replay(ticks, *BETTING)
    assert_same_results(exported, replayed)
    assert read_run(exported)["this_run"] == read_run(replayed)["this_run"]
    assert {"late", "spike"} <= {*read_table(exported, "rejects")["reason"].to_pylist()}
    records = app.broker.consume(f"{app.name}.labels")
    assert len(records) > 50 and all(r.value.startswith(b"{") == (out_format == "json") for r in records)
    assert [record.key.decode() for record in records] == [row["symbol"] for row in app.rows("labels")]


def test_a_worker_that_is_stopped_and_started_goes_on_with_the_stored_settings(app):
    ticks = tape()
    # The first part ends on a spike, which the screen then holds across the restart.
    ticks.loc[3999, "price"] *= 1.3
    app.publish(ticks[:4000], "--partitions", 2)
    app.run(*BUSY, "--out-format", "json")
    assert read_run(app.export())["counts"]["pending"] == 1
    app.publish(ticks[4000:])
    app.run()
    app.run()

    replayed = app.replay(ticks, *BUSY)
    assert_same_results(exported := app.export(), replayed)
    assert all(record.value.startswith(b"{") for record in app.broker.consume(f"{app.name}.bars"))
    assert read_table(exported, "rejects")["offset"].null_count == 0


def test_an_override_for_a_new_symbol_is_accepted_and_adds_its_feature_columns(app):
    early, late = tape(symbols=["AAA"], ticks=4000), tape(symbols=["NEW"], ticks=4000, seed=1)
    override = ("--set", 'symbols.NEW.features.use=["return_7"]')
    app.publish(early)
    app.run(*BUSY)
    before = read_table(app.export(), "labels").schema.names
    app.publish(late)
    app.run(*BUSY, *override)

    exported = app.export()
    assert set(read_table(exported, "labels").schema.names) > set(before)
    assert_same_results(exported, app.replay(pd.concat([early, late]), *BUSY, *override))


@pytest.mark.parametrize("tick_format", ["frames", "msgpack"])
def test_a_group_travels_under_one_key_and_gets_the_market_features_of_its_replay(app, tick_format):
    ticks = tape()
    app.publish(ticks, "--partitions", 4, "--format", tick_format, *GROUP)
    app.run(*BUSY, *GROUP)

    assert {record.key for record in app.broker.consume(app.topic)} == {b"market", b"DDD"}
    assert_same_results(exported := app.export(), app.replay(ticks, *BUSY, *GROUP))
    labels = read_table(exported, "labels").to_pandas()
    assert labels.filter(like="f_market").nunique().max() > 20


def test_a_warm_app_skips_what_its_state_has_seen_and_goes_on_as_the_replay_would(app, tmp_path):
    ticks = tape(20_000)
    # DDD falls silent, so only the warm state knows its open signals.
    ticks = ticks[(ticks.index < 8000) | (ticks["symbol"] != "DDD")]
    history, state = ticks[:10_000], tmp_path / "history.state"
    app.replay(history, "--state", state, *BUSY)
    app.publish(ticks[9000:12_000], "--partitions", 3, "--frame-ticks", 7)
    app.run("--state", state)
    app.publish(ticks[12_000:])
    app.run()

    exported = app.export()
    assert_same_results(exported, app.replay(ticks, "--state", state))
    assert read_run(exported)["this_run"]["skipped"] == {"already_seen": 1000}
    assert "DDD" in read_table(exported, "open")["symbol"].to_pylist()
    assert "--state is not used" in app.run("--state", state).err


def test_aborted_input_is_not_used_and_until_end_ends_despite_gaps_and_empty_partitions(app):
    ticks, app_topic = tape(4000), app.topic
    messages = as_messages(ticks)

    async def send():
        producer = AIOKafkaProducer(bootstrap_servers=app.broker.address, transactional_id=app_topic)
        async with producer:
            for start in range(0, len(messages), 1000):
                for end in (producer.commit_transaction, producer.abort_transaction):
                    await producer.begin_transaction()
                    sent = [
                        await producer.send(app_topic, m, partition=1) for m in messages[start : start + 1000]
                    ]
                    await asyncio.gather(*sent)
                    await end()

    app.broker.create_topic(app.topic, 3)
    asyncio.run(send())
    workers = [app.start("--until-end", *BUSY) for _ in range(2)]

    assert [worker.wait() for worker in workers] == [0, 0]
    assert_same_results(app.export(), app.replay(ticks, *BUSY))


def test_export_beside_a_running_worker_rebuilds_the_state_of_the_last_commit(app):
    ticks = tape()
    app.publish(ticks[:100], "--partitions", 2)
    worker = app.start(*BUSY, "--snapshot-interval", "1h")
    worker.wait_for("ready at offset", times=2)
    app.publish(ticks[100:])
    wait_until(lambda: worker.metric("firsttouch_ticks_total") == len(ticks), "all ticks")
    wait_until(lambda: worker.metric("firsttouch_lag") == 0, "the last commit")

    replayed = app.replay(ticks, *BUSY)
    assert_same_results(app.export("--out-format", "csv"), replayed)
    assert read_table(replayed, "open").num_rows
    worker.kill()
    assert damage(app, replayed)[1:] == (0, 0, 0)


def test_a_snapshot_of_several_megabytes_is_stored_in_parts_and_restored(app):
    ticks = tape(120_000, symbols=[f"S{number}" for number in range(2000)])
    settings = ("--set", "bars.ticks_per_bar=2", "--set", "meta.model=none")
    app.publish(ticks[:110_000])
    app.run(*settings)
    sizes = [len(record.value) for record in app.broker.consume(f"{app.name}.state")]
    assert sum(sizes) > 1.2 * 2**20 > 2 * max(sizes)
    app.publish(ticks[110_000:])
    app.run()

    assert_same_results(app.export(), app.replay(ticks, *settings))


@pytest.mark.parametrize("name", ["binance_spot_trade", "binance_futures_aggTrade", "coinbase_match"])
def test_recorded_vendor_messages_give_the_bars_of_their_replay(app, real_data, name):
    path = real_data / "messages" / f"{name}.jsonl"
    lines, settings = path.read_bytes().splitlines(), ("--set", "bars.kind=tick", "--set", "bars.threshold=3")
    app.broker.create_topic(app.topic)
    app.broker.produce(app.topic, lines[: len(lines) // 2])
    app.run(*settings)
    app.broker.produce(app.topic, lines[len(lines) // 2 :])
    app.run()

    assert_same_results(exported := app.export(), app.replay(path, *settings))
    assert read_table(exported, "bars").num_rows > 10


def test_trades_sent_again_after_a_restart_are_known_by_their_ids(app):
    def trade(number):
        fields = {"e": "trade", "E": 1, "s": "XUSDT", "t": number, "p": "10.5", "q": "2", "m": False}
        return json.dumps(fields | {"T": 1_700_000_000_000 + number}).encode()

    app.broker.create_topic(app.topic)
    app.broker.produce(app.topic, map(trade, range(30)))
    app.run()
    app.broker.produce(app.topic, map(trade, range(20, 50)))
    app.run()

    run = read_run(app.export())
    assert run["counts"]["used"] == 50 and sum(run["this_run"]["skipped"].values()) == 10


def test_reader_flags_map_other_fields_and_stay_with_the_app(app):
    ticks = tape(3000).assign(ts=lambda frame: frame["ts"] // 10**6 * 10**6)
    theirs = ticks.assign(ts=ticks["ts"] // 10**6).rename(columns={"ts": "when", "price": "mark"})
    messages = as_messages(theirs, lambda tick: json.dumps(tick).encode())
    app.broker.create_topic(app.topic)
    app.broker.produce(app.topic, messages[:1500])
    app.run(*BUSY, "--columns", "ts=when,price=mark", "--time-unit", "ms")
    app.broker.produce(app.topic, messages[1500:])
    app.run()

    assert_same_results(app.export(), app.replay(ticks, *BUSY))
