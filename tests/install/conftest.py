import pytest


@pytest.fixture
def saved(tmp_path):
    def save(content):
        file = tmp_path / "values.yaml"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    return save
