"""tools/kafka-broker as a user runs it. The other tests start each node by itself."""

import runpy
import socket
import subprocess

import pytest

from support.broker import TOOL, Kafka, free_port
from support.workers import wait_until


def test_one_command_runs_three_nodes_and_ends_them(kafka_installed, tmp_path):
    ports, log, kafka = [free_port() for _ in range(3)], tmp_path / "log", Kafka()
    kafka.address = f"127.0.0.1:{ports[0]}"
    command = [*TOOL, "--dir", tmp_path, "--port", *map(str, ports), "--nodes", "3"]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as tool:
        try:
            wait_until(lambda: log.read_text().count("Kafka Server started") == 3, log.read_text)

            def listed():
                brokers = kafka.admin(lambda client: client.describe_cluster())["brokers"]
                return {broker["port"] for broker in brokers}

            wait_until(lambda: listed() == set(ports), "three brokers")
        finally:
            tool.terminate()
    assert tool.returncode == 0
    for port in ports:
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", port))

    other_size = subprocess.run([*TOOL, "--dir", tmp_path, "--nodes", "2"], capture_output=True, text=True)
    assert other_size.returncode == 1 and "was made with --nodes 3" in other_size.stderr


def test_a_controller_never_gets_a_port_that_is_meant_for_clients(tmp_path):
    open_quorum = runpy.run_path(TOOL[-1])["open_quorum"]
    # The system offers some thousands of ports, so by chance alone several of these tries would clash.
    reserved = {free_port() for _ in range(100)}
    for _ in range(600):
        assert reserved.isdisjoint(open_quorum(tmp_path, 1, reserved).controller_ports)
