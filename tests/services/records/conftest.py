import pytest

from bus.archive import moving


@pytest.fixture(autouse=True)
def every_table_is_large(monkeypatch):
    monkeypatch.setattr(moving, "SMALL_TABLE", 0)
