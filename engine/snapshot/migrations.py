"""The chain that brings a snapshot's body from any earlier version to the current one.

A new field needs only a `default`, and a renamed one a `stored_as`; see `Field`. Any other change needs a
migration. Each works on plain data and uses nothing of today's records, so that it never has to change.
"""

from collections.abc import Callable
from typing import Any

from firsttouch.engine.snapshot.from_version_1 import from_version_1
from firsttouch.engine.snapshot.from_version_2 import from_version_2
from firsttouch.engine.snapshot.from_version_3 import from_version_3
from firsttouch.engine.snapshot.from_version_4 import from_version_4

Body = dict[str, Any]

MIGRATIONS: list[Callable[[Body], Body]] = [from_version_1, from_version_2, from_version_3, from_version_4]
VERSION = len(MIGRATIONS) + 1


def migrate(body: Body, version: int) -> Body:
    for migration in MIGRATIONS[version - 1 :]:
        body = migration(body)
    return body
