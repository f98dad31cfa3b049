import pytest

from simcore import read


@pytest.fixture
def saved(tmp_path):
    def save(content, name="links.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def read_text(saved):
    return lambda content, **options: read(saved(content), **options)
