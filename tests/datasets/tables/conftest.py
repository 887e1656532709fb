import pytest

from underway.api.table import TableSettings
from underway.datasets.tables import open_table


@pytest.fixture
def read(tmp_path):
    """Gives the rows as dicts, and the checksum."""

    def run(content, name="prices.csv", **settings):
        file = tmp_path / name
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        table, rows = open_table(file, TableSettings(**settings)), []
        summary = table.read(lambda cells: rows.extend(zip(*cells, strict=True)))
        assert summary.rows == len(rows)
        names = [column.name for column in table.columns]
        return [dict(zip(names, row, strict=True)) for row in rows], summary.checksum

    return run
