"""Real Kafka brokers for tests and benchmarks."""

import asyncio
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.conn import create_conn
from aiokafka.errors import KafkaError, for_code
from aiokafka.protocol.coordination import FindCoordinatorRequest
from aiokafka.protocol.metadata import MetadataRequest

ROOT = Path(__file__).resolve().parents[2]
TOOL = [sys.executable, str(ROOT / "tools" / "kafka-broker")]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Kafka:
    """What a test does to the brokers at `address`, with none of our own code."""

    address: str
    replicas = 1

    @property
    def bootstrap(self):
        return self.address

    def admin(self, action):
        """The result of `await action(client)`, with an admin client."""

        async def act():
            client = AIOKafkaAdminClient(bootstrap_servers=self.bootstrap)
            try:
                await client.start()
                return await action(client)
            finally:
                await client.close()

        return asyncio.run(act())

    def create_topic(self, name, partitions=1, configs=None):
        async def create(client):
            topic = NewTopic(name, partitions, self.replicas, topic_configs=configs)
            response = await client.create_topics([topic])
            for _, code, message in response.topic_errors:
                if code:
                    raise for_code(code)(message)
            for _ in range(300):
                if name in await client.list_topics():
                    return
                await asyncio.sleep(0.1)
            raise KafkaError(f"{name} did not appear")

        self.admin(create)

    def topics(self):
        return self.admin(lambda client: client.list_topics())

    def delete_topic(self, name):
        self.admin(lambda client: client.delete_topics([name]))
        deadline = time.monotonic() + 60
        while name in self.topics():
            assert time.monotonic() < deadline, f"{name} is still there"
            time.sleep(0.05)

    def own_settings(self, topic):
        """Those that the topic was given, as opposed to the broker's defaults."""
        resource = ConfigResource(ConfigResourceType.TOPIC, topic)
        (response,) = self.admin(lambda client: client.describe_configs([resource]))
        return {key: value for key, value, _, source, *_ in response.resources[0][-1] if source == 1}

    def set_topic(self, name, configs):
        """Replaces all of the topic's own settings."""
        resource = ConfigResource(ConfigResourceType.TOPIC, name, configs)
        self.admin(lambda client: client.alter_configs([resource]))

    def produce(self, topic, values, key=None, partition=0, **options):
        async def send():
            async with AIOKafkaProducer(
                bootstrap_servers=self.bootstrap, enable_idempotence=True, **options
            ) as producer:
                sent = [await producer.send(topic, value, key or b"", partition) for value in values]
                await asyncio.gather(*sent)

        asyncio.run(send())

    def consume(self, topic):
        """Every committed message, partition by partition, as a plain consumer sees them."""

        async def read():
            consumer = AIOKafkaConsumer(
                topic,
                bootstrap_servers=self.bootstrap,
                isolation_level="read_committed",
                auto_offset_reset="earliest",
                fetch_max_wait_ms=20,
            )
            async with consumer:
                partitions = [TopicPartition(topic, n) for n in sorted(consumer.partitions_for_topic(topic))]
                found = {where: [] for where in partitions}
                for where, end in (await consumer.end_offsets(partitions)).items():
                    while await consumer.position(where) < end:
                        for source, records in (await consumer.getmany(timeout_ms=20)).items():
                            found[source] += records
                return [record for records in found.values() for record in records]

        return asyncio.run(read())

    def group_offsets(self, group):
        found = self.admin(lambda client: client.list_consumer_group_offsets(group))
        return {where.partition: committed.offset for where, committed in found.items()}


class Broker(Kafka):
    """tools/kafka-broker on a free port, with its topics in `folder`."""

    def __init__(self, folder, *options):
        self.folder = Path(folder)
        self.port = free_port()
        self._options = ["--port", str(self.port), *options]
        self._log = self.folder / "broker.log"
        self._process = None
        self._hung = False

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def address(self):
        return f"127.0.0.1:{self.port}"

    @property
    def running(self):
        return self._process is not None and self._process.poll() is None

    @property
    def answers(self):
        return self.running and not self._hung and "Kafka Server started" in self._log.read_text()

    def launch(self):
        """Starts it without waiting."""
        self.folder.mkdir(parents=True, exist_ok=True)
        command = [*TOOL, "--dir", str(self.folder), *self._options]
        with self._log.open("w") as output:
            self._process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        self._hung = False

    def wait_until_started(self):
        deadline = time.monotonic() + 600
        while not self.answers:
            if not self.running or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"the broker did not start:\n{self._log.read_text()[-3000:]}")
            time.sleep(0.1)

    def start(self):
        self.launch()
        self.wait_until_started()

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def send_signal(self, number):
        self._process.send_signal(number)

    def hang(self):
        """Its port still takes connections, and nothing is ever answered."""
        self._hung = True
        self.send_signal(signal.SIGSTOP)

    def resume(self):
        self.send_signal(signal.SIGCONT)
        self._hung = False


class Node(Broker):
    """One broker of ThreeBrokers. Its `number` is its node id."""

    def __init__(self, folder, number, ports, options):
        super().__init__(folder)
        self.number = number
        self.port = ports[number - 1]
        self._options = ["--nodes=3", f"--node={number}", "--port", *map(str, ports), *options]
        self._log = self.folder / f"node-{number}.log"


class ThreeBrokers(Kafka):
    """A cluster. Hang, kill, stop or start any of its `nodes`; `heal()` brings them all back."""

    replicas = 3

    def __init__(self, folder, *options):
        ports = set()
        while len(ports) < 3:
            ports.add(free_port())
        self.nodes = [Node(folder, number, sorted(ports), options) for number in (1, 2, 3)]
        self.address = ",".join(node.address for node in self.nodes)

    def __enter__(self):
        try:
            self.heal()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in self.nodes:
            node.kill()

    @property
    def bootstrap(self):
        return ",".join(node.address for node in self.nodes if node.answers)

    def address_with_first(self, first):
        return ",".join(node.address for node in sorted(self.nodes, key=lambda node: node is not first))

    def revive(self):
        """Resumes or launches every node that is down, without waiting."""
        for node in self.nodes:
            node.resume() if node.running else node.launch()

    def heal(self):
        """Returns once all three are up, and every replica is in sync."""
        self.revive()
        for node in self.nodes:
            node.wait_until_started()
        self._wait_for_metadata(
            lambda found: (
                len(found["brokers"]) == 3
                and all(
                    len(partition["isr"]) == len(partition["replicas"])
                    for topic in found["topics"]
                    for partition in topic["partitions"]
                )
            )
        )

    def wait_until_fenced(self, node):
        """Until the cluster has noticed that the node is down, and moved its partitions."""
        self._wait_for_metadata(lambda found: node.number not in [b["node_id"] for b in found["brokers"]])

    def partitions(self, topic):
        """The `leader`, `replicas` and `isr` of each, by number."""
        (found,) = [one for one in self._ask(MetadataRequest())[0]["topics"] if one["topic"] == topic]
        return {partition["partition"]: partition for partition in found["partitions"]}

    def leader(self, topic, partition=0):
        return self._node(self.partitions(topic)[partition]["leader"])

    def group_coordinator(self, group):
        return self._node(self._ask(FindCoordinatorRequest(group, 0))[0]["coordinator_id"])

    def transaction_coordinator(self, transactional_id):
        return self._node(self._ask(FindCoordinatorRequest(transactional_id, 1))[0]["coordinator_id"])

    def _node(self, number):
        assert number > 0, "no broker has that role now"
        return self.nodes[number - 1]

    def _wait_for_metadata(self, condition):
        deadline = time.monotonic() + 180
        while not all(map(condition, found := self._ask(MetadataRequest()))):
            assert time.monotonic() < deadline, f"the cluster did not settle: {found}"
            time.sleep(0.2)

    def _ask(self, request):
        """The answer of each node that is up. An admin client might choose one that hangs."""

        async def ask(node):
            connection = await create_conn("127.0.0.1", node.port)
            try:
                return (await connection.send(request)).to_object()
            finally:
                await connection.close()

        return [asyncio.run(ask(node)) for node in self.nodes if node.answers]
