"""Loaded once in a fork server, so that each worker process starts without seconds of imports."""

from importlib import import_module

from firsttouch.connectors.sources.messages import compile_readers
from firsttouch.engine.config.config import Config
from firsttouch.engine.engine import Engine

import_module("firsttouch.connectors.kafka.monitoring.metrics")
Engine(Config())
compile_readers()
