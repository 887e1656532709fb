"""This module builds the SQL that takes a dataset's table to a new version.

Names reach the SQL only as quoted identifiers.
"""

from collections.abc import Iterable, Sequence

from psycopg.sql import SQL, Composable, Composed, Identifier

from underway.drivers.capabilities import Cells, Column, Table

TYPES = {"text": "text", "integer": "bigint", "decimal": "numeric"}
STAGED = Identifier("pg_temp", "underway_staged")

_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})


def target(name: str) -> Identifier:
    return Identifier("public", name)


def create(relation: Identifier, table: Table) -> Composed:
    return SQL("CREATE TABLE {} ({})").format(relation, _list(map(_definition, table.columns)))


def add_columns(name: str, columns: Sequence[Column], replaced: Iterable[str]) -> Composed:
    """Add the columns, and record them as unfilled until a version that has them is published."""
    changes = [SQL("DROP COLUMN {}").format(Identifier(each)) for each in replaced]
    changes += [SQL("ADD COLUMN {}").format(_definition(each)) for each in columns]
    return SQL(
        "ALTER TABLE {} {}; UPDATE public.underway_datasets"
        " SET unfilled = ARRAY(SELECT DISTINCT unnest(unfilled || {}::text[])) WHERE name = {}"
    ).format(target(name), _list(changes), [each.name for each in columns], name)


def first_version(name: str, table: Table) -> list[Composed]:
    # With room for each row's successor on its own page, an update need not touch the index.
    statements = [create(target(name), table) + SQL(" WITH (fillfactor = 45)"), _insert(name, table)]
    if table.key:
        statements.append(SQL("ALTER TABLE {} ADD PRIMARY KEY ({})").format(target(name), _list(_key(table))))
    return statements


def next_version(name: str, table: Table, retired: Sequence[str]) -> list[Composed]:
    """Change the table's rows to the staged ones.

    In a table with a key, rows that stay are not deleted, which a foreign key would forbid or cascade.
    """
    if not table.key:
        return [SQL("DELETE FROM {}").format(target(name)), _insert(name, table)]
    same_key = SQL(" AND ").join(SQL("t.{0} = s.{0}").format(each) for each in _key(table))
    news: dict[str, Composable] = {
        column.name: Identifier("s", column.name)
        for index, column in enumerate(table.columns)
        if index not in table.key
    }
    news |= dict.fromkeys(retired, SQL("NULL"))
    update: Composable = SQL("")
    if news:
        # Compare as text, since 0.10 equals 0.1 and yet reads differently.
        update = SQL("WHEN MATCHED AND ({}) THEN UPDATE SET {}").format(
            SQL(" OR ").join(
                SQL("t.{}::text IS DISTINCT FROM {}::text").format(Identifier(column), new)
                for column, new in news.items()
            ),
            _list(SQL("{} = {}").format(Identifier(column), new) for column, new in news.items()),
        )
    return [
        SQL("DELETE FROM {} t WHERE NOT EXISTS (SELECT FROM {} s WHERE {})").format(
            target(name), STAGED, same_key
        ),
        SQL("MERGE INTO {} t USING {} s ON {} {} WHEN NOT MATCHED THEN INSERT ({}) VALUES ({})").format(
            target(name),
            STAGED,
            same_key,
            update,
            _names(table),
            _list(Identifier("s", column.name) for column in table.columns),
        ),
    ]


def fingerprint(name: str, columns: Iterable[str]) -> Composed:
    """Select one text that changes with any value in these columns, but not with the order of the rows."""
    return SQL("SELECT coalesce(sum(hashtextextended(ROW({})::text, 0)), 0)::text FROM {}").format(
        _list(map(Identifier, sorted(columns))), target(name)
    )


def copy_text(table: Table, cells: Cells) -> bytes:
    """Encode the rows in the text format of COPY."""
    columns = (
        [value or "\\N" for value in values] if column.optional else _escaped(values)
        for column, values in zip(table.columns, cells, strict=True)
    )
    return ("\n".join(map("\t".join, zip(*columns, strict=True))) + "\n").encode()


def _escaped(column: Sequence[str]) -> Sequence[str]:
    text = "".join(column)
    if any(special in text for special in "\\\t\n\r"):
        return [cell.translate(_ESCAPES) for cell in column]
    return column


def _insert(name: str, table: Table) -> Composed:
    return SQL("INSERT INTO {0} ({1}) SELECT {1} FROM {2}").format(target(name), _names(table), STAGED)


def _definition(column: Column) -> Composed:
    return SQL("{} {}").format(Identifier(column.name), SQL(TYPES[column.type]))


def _names(table: Table) -> Composed:
    return _list(Identifier(column.name) for column in table.columns)


def _key(table: Table) -> list[Identifier]:
    return [Identifier(table.columns[index].name) for index in table.key]


def _list(items: Iterable[Composable]) -> Composed:
    return SQL(", ").join(items)
