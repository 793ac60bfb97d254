"""SQLite storage of completed replicates, from which an interrupted simulation resumes."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from liketree.errors import InputError
from liketree.io.atomic_write import validate_output_path
from liketree.parallel import signals

_APPLICATION_ID = int.from_bytes(b"lktr")
# The column `cell` holds the scenario key.
_CREATE_TABLE = (
    "CREATE TABLE IF NOT EXISTS finished"
    " (cell TEXT, replicate INTEGER, record TEXT, PRIMARY KEY (cell, replicate))"
)


class Checkpoint:
    """A store of JSON records, indexed by scenario key and replicate index."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def read_records(self, scenario_key: str, replicate_count: int) -> dict[int, Any]:
        """Return the stored records whose replicate index is less than `replicate_count`."""
        query = "SELECT replicate, record FROM finished WHERE cell = ? AND replicate < ?"
        rows = self._connection.execute(query, (scenario_key, replicate_count))
        return {replicate_index: json.loads(record) for replicate_index, record in rows}

    def write_records(self, scenario_key: str, records: Mapping[int, Any]) -> None:
        """Store `records`, a mapping from replicate index to record, in one transaction."""
        rows = [(scenario_key, index, json.dumps(record)) for index, record in records.items()]
        with signals.enable_keyboard_interrupt(), self._connection:
            self._connection.executemany("REPLACE INTO finished VALUES (?, ?, ?)", rows)


@contextmanager
def open_checkpoint(path: Path | None) -> Iterator[Checkpoint]:
    """Open or create the checkpoint at `path`, or an in-memory checkpoint if `path` is None.

    Raises:
        InputError: `path` is not writable, or is a nonempty file that is not a checkpoint. Such a
            file is not modified.
    """
    if path is not None:
        validate_output_path(path, None)
    try:
        database = ":memory:" if path is None else path.absolute()
        with closing(sqlite3.connect(database)) as connection:
            if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
                if path is not None and path.stat().st_size:
                    raise InputError(
                        f"Cannot use {path} as a checkpoint: the file exists and was not created "
                        "by liketree.simulate."
                    )
                connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
            connection.execute(_CREATE_TABLE)
            yield Checkpoint(connection)
    except sqlite3.Error as error:
        if path is None:
            raise
        raise InputError(f"Cannot use {path} as a checkpoint: {error}.") from error
