"""Dagster's event log in SQLite, with its connections kept. The files are the same as with Dagster's own class."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy
from dagster._core.storage.event_log.sqlite.sqlite_event_log import INDEX_SHARD_NAME, SqliteEventLogStorage
from dagster._core.storage.sqlite import SQLITE_BUSY_TIMEOUT_SECONDS
from dagster._serdes import ConfigurableClassData


class EventLog(SqliteEventLogStorage):
    """Dagster connects and compiles its query anew for every event, which takes longer than a small study's steps."""

    def __init__(self, base_dir: str, inst_data: ConfigurableClassData | None = None) -> None:
        self._engines: dict[str, sqlalchemy.Engine] = {}  # of the index, and of the run that was used last
        self._known_tables: set[str] = set()
        super().__init__(base_dir, inst_data)

    @classmethod
    def from_config_value(cls, inst_data: ConfigurableClassData | None, config_value: Any) -> "EventLog":
        return cls(inst_data=inst_data, **config_value)

    def has_table(self, table_name: str) -> bool:
        if table_name not in self._known_tables and super().has_table(table_name):
            self._known_tables.add(table_name)
        return table_name in self._known_tables

    def dispose(self) -> None:
        super().dispose()
        while self._engines:
            self._engines.popitem()[1].dispose()

    @contextmanager
    def _connect(self, shard: str) -> Iterator[sqlalchemy.Connection]:
        with self._db_lock, self._engine(shard).connect() as connection:
            with connection.begin():
                yield connection
            if shard != INDEX_SHARD_NAME:
                # The UI follows a run by watching its main file, which only a checkpoint writes to.
                connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").close()

    def _engine(self, shard: str) -> sqlalchemy.Engine:
        if shard not in self._engines or shard not in self._initialized_dbs:
            for name in [name for name in self._engines if (name == INDEX_SHARD_NAME) == (shard == INDEX_SHARD_NAME)]:
                self._engines.pop(name).dispose()
            options = {"timeout": SQLITE_BUSY_TIMEOUT_SECONDS, "check_same_thread": False}
            self._engines[shard] = sqlalchemy.create_engine(self.conn_string_for_shard(shard), connect_args=options)
        if shard not in self._initialized_dbs:
            self._initdb(self._engines[shard])
            self._initialized_dbs.add(shard)
        return self._engines[shard]
