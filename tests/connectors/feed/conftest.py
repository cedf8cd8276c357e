import pytest

from support.exchange import Binance, Coinbase, LoopbackExchange, only_loopback


@pytest.fixture(autouse=True)
def _stay_on_loopback():
    with only_loopback():
        yield


@pytest.fixture
def binance():
    with LoopbackExchange(Binance()) as server:
        yield server


@pytest.fixture
def coinbase():
    with LoopbackExchange(Coinbase()) as server:
        yield server
