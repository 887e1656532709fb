"""In PostgreSQL a dataset is an ordinary table, which changes in one transaction together with its mark.

The table is never swapped or truncated. That would need an exclusive lock, would show older snapshots
an empty table, and would leave views and grants behind.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator, Sequence

import msgspec
import psycopg
from psycopg import errors
from psycopg.sql import SQL

from underway.core import Refused, Unavailable
from underway.drivers.capabilities import (
    FINGERPRINTED_ROWS,
    Column,
    Endpoint,
    History,
    Ledger,
    Loaded,
    Summary,
    Table,
    encoded,
    fingerprint_in,
)
from underway.drivers.postgres.loader import statements
from underway.drivers.postgres.loader.session import Session, postgres_session
from underway.drivers.postgres.loader.statements import STAGED, TYPES, target

_BULK_S = 1800
_ALTER_TRIES = 40
_ALTER_REST_S = 0.25

_CREATE_LEDGER = """
CREATE TABLE IF NOT EXISTS public.underway_datasets (
    name text PRIMARY KEY,
    version text NOT NULL,
    checksum text NOT NULL,
    rows bigint NOT NULL,
    built_in boolean NOT NULL,
    relation regclass,
    columns text[] NOT NULL DEFAULT '{}',
    unfilled text[] NOT NULL DEFAULT '{}',
    history text NOT NULL DEFAULT '[]'
);
GRANT SELECT ON public.underway_datasets TO PUBLIC
"""
# A mark counts only while the very table that it was written for has the name.
_MARKS = """
SELECT name, built_in, version, checksum, rows FROM public.underway_datasets
WHERE name = ANY(%s) AND (NOT built_in OR relation = to_regclass('public.' || quote_ident(name)))
"""
_LEDGER = """
SELECT found IS NOT NULL, relation = found, built_in, history, version, checksum, rows
FROM to_regclass('public.' || quote_ident(%s)) found LEFT JOIN public.underway_datasets ON name = %s
"""
_SHAPE = """
SELECT attname, format_type(atttypid, NULL), coalesce(attnum = ANY(indkey), false),
    attname = ANY(columns), attname = ANY(unfilled)
FROM public.underway_datasets
JOIN pg_attribute ON attrelid = relation AND attnum > 0 AND NOT attisdropped
LEFT JOIN pg_index ON indrelid = relation AND indisprimary
WHERE name = %s AND relation = to_regclass('public.' || quote_ident(name))
"""
_HISTORY = "SELECT history FROM public.underway_datasets WHERE name = %s"
_MARK = """
INSERT INTO public.underway_datasets (name, version, checksum, rows, built_in) VALUES (%s, %s, %s, %s, false)
ON CONFLICT (name) DO UPDATE
SET (version, checksum, rows, built_in) = (excluded.version, excluded.checksum, excluded.rows, false)
"""
_CLAIM = """
UPDATE public.underway_datasets
SET (built_in, relation, columns, history) = (true, found, filled, %s),
    unfilled = ARRAY(SELECT unnest(unfilled) WHERE relation = found EXCEPT SELECT unnest(filled))
FROM to_regclass('public.' || quote_ident(%s)) found, CAST(%s AS text[]) filled
WHERE name = %s
"""
# A commit that waits for the standby keeps its turn, even when its loader has been killed.
_TAKE_TURN = "SELECT pg_advisory_xact_lock(hashtext('underway_datasets'), hashtext(%s))"
_IS_SETTLED = "SELECT pg_try_advisory_xact_lock_shared(hashtext('underway_datasets'), hashtext(%s))"


@contextlib.contextmanager
def postgres_store(endpoint: Endpoint, answer_s: int) -> Iterator[PostgresStore]:
    with postgres_session(endpoint, answer_s) as session:
        yield PostgresStore(session, answer_s / 2)


class PostgresStore:
    def __init__(self, session: Session, check_s: float) -> None:
        self._session = session
        self._check_s = check_s

    def marks(self, names: Sequence[str]) -> dict[str, Loaded]:
        for name in names:
            if not self._session.run(_IS_SETTLED, [name])[0][0]:
                raise _unsettled(name)
        if not self._has_ledger():
            return {}
        return {
            name: Loaded(*mark)
            for name, built_in, *mark in self._session.run(_MARKS, [list(names)])
            if not built_in or self._has_rows(name)
        }

    def is_edited(self, name: str, loaded: Loaded) -> bool:
        with contextlib.suppress(errors.QueryCanceled, errors.LockNotAvailable), self._session.transaction():
            self._session.run(SQL("SET LOCAL statement_timeout = {}").format(int(self._check_s * 1000)))
            return self._differs(name, loaded)
        return False

    def _differs(self, name: str, loaded: Loaded) -> bool:
        def noted() -> str | None:
            found = self._session.run(_HISTORY, [name])
            return fingerprint_in(found[0][0], loaded) if found else None

        if not (before := noted()):
            return False
        # Columns that the load has not filled are the user's own.
        filled = [column for column, _, _, is_filled, _ in self._session.run(_SHAPE, [name]) if is_filled]
        # Another version may have been published meanwhile.
        return self._fingerprint(name, filled) != before and noted() == before

    def _fingerprint(self, name: str, columns: Sequence[str], within_s: int = 0) -> str:
        return str(self._session.run(statements.fingerprint(name, columns), within_s=within_s)[0][0])

    def mark(self, name: str, loaded: Loaded) -> None:
        self._provide_ledger()
        with self._turn(name):
            self._session.run(_MARK, [name, loaded.version, loaded.checksum, loaded.rows])

    def ledger(self, name: str) -> Ledger:
        self._provide_ledger()
        with self._turn(name):
            return self._ledger(name)

    def _ledger(self, name: str) -> Ledger:
        ((exists, ours, built_in, history, *mark),) = self._session.run(_LEDGER, [name, name])
        if exists and not ours:
            raise Refused(
                f"the table {name} exists and is not a dataset. Drop or rename it, or give the dataset"
                " another name"
            )
        present = Loaded(*mark) if ours and built_in and self._has_rows(name) else None
        return Ledger(present, msgspec.json.decode(history or "[]", type=History))

    def stage(self, name: str, table: Table) -> Summary:
        self._compare(name, table)
        self._session.run(statements.create(STAGED, table))
        with self._session.copying(SQL("COPY {} FROM STDIN").format(STAGED)) as write:
            summary = table.read(lambda cells: write(statements.copy_text(table, cells)))
        self._session.run(SQL("ANALYZE {}").format(STAGED), within_s=_BULK_S)
        return summary

    def publish(self, name: str, table: Table, loaded: Loaded) -> None:
        self._add_columns(name, table)
        with self._turn(name):
            ledger = self._ledger(name)
            ledger.check(name, loaded)
            if ledger.present == loaded and not self._differs(name, loaded):
                return
            if change := self._compare(name, table):
                if change.added:
                    raise Unavailable(f"another loader has made the table {name} meanwhile")
                steps = statements.next_version(name, table, change.retired)
            else:
                steps = statements.first_version(name, table)
            for step in steps:
                self._session.run(step, within_s=_BULK_S)
            columns = [column.name for column in table.columns]
            small = loaded.rows <= FINGERPRINTED_ROWS
            fingerprint = self._fingerprint(name, columns, _BULK_S) if small else None
            history = encoded(ledger.after(loaded), fingerprint).decode()
            self._session.run(_MARK, [name, loaded.version, loaded.checksum, loaded.rows])
            self._session.run(_CLAIM, [history, name, columns, name])
        # Readers' plans should not wait for autovacuum. The load is done whether or not this works.
        with contextlib.suppress(psycopg.Error):
            self._session.run(SQL("ANALYZE (SKIP_LOCKED) {}").format(target(name)))

    @contextlib.contextmanager
    def _turn(self, name: str) -> Iterator[None]:
        """Begin a transaction that waits until every earlier one for this dataset has ended."""
        with self._session.transaction():
            try:
                self._session.run(_TAKE_TURN, [name])
            except errors.LockNotAvailable as error:
                raise _unsettled(name) from error
            yield

    def _has_rows(self, name: str) -> bool:
        return bool(self._session.run(SQL("SELECT 1 FROM {} LIMIT 1").format(target(name))))

    def _has_ledger(self) -> bool:
        return bool(self._session.run("SELECT to_regclass('public.underway_datasets')")[0][0])

    def _provide_ledger(self) -> None:
        if not self._has_ledger():
            with self._session.transaction():
                self._session.run(_TAKE_TURN, [""])
                self._session.run(_CREATE_LEDGER)

    def _compare(self, name: str, table: Table) -> _Change | None:
        """Return how the file's columns differ from the table's, or None if there is no table."""
        shape = self._session.run(_SHAPE, [name])
        if not shape:
            return None
        advice = f"That cannot change under readers: give the dataset another name, or drop the table {name}"
        types = {column: type_ for column, type_, *_ in shape}
        unfilled = {column for column, *_, is_unfilled in shape if is_unfilled}
        added = [column for column in table.columns if types.get(column.name) != TYPES[column.type]]
        for column in added:
            if column.name in types and column.name not in unfilled:
                raise Refused(
                    f"the column {column.name} is {types[column.name]} in PostgreSQL, and would become"
                    f" {TYPES[column.type]}. {advice}"
                )
        old_key = sorted(column for column, _, in_key, *_ in shape if in_key)
        new_key = sorted(table.columns[index].name for index in table.key)
        if old_key != new_key:
            raise Refused(
                f"the key is ({', '.join(old_key)}) in PostgreSQL, and would become ({', '.join(new_key)})."
                f" {advice}"
            )
        names = {column.name for column in table.columns}
        return _Change(
            added=added,
            replaced=[column.name for column in added if column.name in types],
            retired=[column for column, _, _, filled, _ in shape if filled and column not in names],
        )

    def _add_columns(self, name: str, table: Table) -> None:
        """Add the new columns, which is the one step that locks readers out.

        It changes only the catalog, and gives way at once.
        """
        # The commit is in the same message, so the lock is held across no round trip, nor for the standby.
        brief = SQL(
            "SET LOCAL lock_timeout = '20ms'; SET LOCAL synchronous_commit = local; {}; COMMIT AND CHAIN"
        )
        for _ in range(_ALTER_TRIES):
            try:
                with self._turn(name):
                    if (change := self._compare(name, table)) and change.added:
                        self._session.run(
                            brief.format(statements.add_columns(name, change.added, change.replaced))
                        )
            except errors.LockNotAvailable:
                time.sleep(_ALTER_REST_S)
            else:
                return
        raise Unavailable(f"a long transaction uses the table {name}, which needs a new column")


def _unsettled(name: str) -> Unavailable:
    return Unavailable(f"a load of {name} is still being committed, or waits for the standby")


class _Change(msgspec.Struct):
    added: list[Column]
    replaced: list[str]
    """These added columns exist already with another type, left by a load that never finished."""
    retired: list[str]
    """The new version lacks these columns of the present one. They stay, for views, and become NULL."""
