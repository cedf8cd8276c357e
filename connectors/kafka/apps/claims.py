"""Claims new symbols for a worker's partitions, by writing to the meta topic."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from firsttouch.connectors.kafka.apps.meta_topic import MetaTopic
from firsttouch.connectors.kafka.apps.records import AppSettings, Claim
from firsttouch.connectors.kafka.client.cluster import Cluster
from firsttouch.connectors.kafka.errors import TRANSIENT

_KEEP_CONNECTED_SECONDS = 10


class ClaimWriter:
    """Writes waiting claims together, and stays connected while more come.

    When a market of many symbols opens, nearly every poll has new ones.
    """

    def __init__(self, cluster: Cluster, meta_topic: MetaTopic) -> None:
        self.owners = meta_topic.owners
        self._cluster = cluster
        self._meta_topic = meta_topic
        self._waiting: dict[asyncio.Future[None], Claim] = {}
        self._wanted = asyncio.Event()

    @property
    def settings(self) -> AppSettings | None:
        """The app's settings, at least as new as the last claim."""
        return self._meta_topic.settings

    async def claim(self, names: Iterable[str], partition: int) -> None:
        """Afterwards each name has an owner. It is another partition if that claimed the name first."""
        if unowned := [name for name in dict.fromkeys(names) if name not in self.owners]:
            settled = asyncio.get_running_loop().create_future()
            self._waiting[settled] = Claim(partition, unowned)
            self._wanted.set()
            await settled

    async def serve(self) -> None:
        while True:
            await self._wanted.wait()
            try:
                async with self._cluster.attempt(), self._meta_topic.writer() as append:
                    while self._wanted.is_set():
                        taken = dict(self._waiting)
                        await append(taken.values())
                        self._settle(taken)
                        with suppress(TimeoutError):
                            await asyncio.wait_for(self._wanted.wait(), _KEEP_CONNECTED_SECONDS)
            except TRANSIENT as error:
                self._settle(list(self._waiting), error)

    def _settle(self, futures: Iterable[asyncio.Future[None]], error: BaseException | None = None) -> None:
        for future in futures:
            del self._waiting[future]
            if future.cancelled():
                continue
            if error:
                future.set_exception(error)
            else:
                future.set_result(None)
        if not self._waiting:
            self._wanted.clear()
