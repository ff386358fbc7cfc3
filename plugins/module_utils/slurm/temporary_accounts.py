"""The temporary accounts and QOS on which suite `limits` tries its limits."""

import time

from ..contracts.changes import TemporaryAccounts
from .accounting.apply import Incomplete, apply
from .client import Client


def create(client: Client, step: TemporaryAccounts) -> None:
    apply(client, step["cluster"], step["declaration"])


def remove(client: Client, step: TemporaryAccounts) -> None:
    absent = {
        kind: [{"name": entry["name"], "state": "absent"} for entry in step["declaration"][kind]]
        for kind in ("accounts", "qos")
    }
    # The database hears of a job's end a moment after the controller, and until then keeps its account.
    for __ in range(10):
        try:
            apply(client, step["cluster"], absent)
            return
        except Incomplete:
            time.sleep(1)
    apply(client, step["cluster"], absent)
