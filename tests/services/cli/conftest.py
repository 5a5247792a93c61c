import pytest

from tests.support.processes import Sandbox


@pytest.fixture
def box():
    """A folder with the example charter, and nothing running."""
    with Sandbox() as box:
        yield box


@pytest.fixture(scope="module")
def live():
    """One running fleet for a module's tests, which must leave it healthy."""
    with Sandbox() as box:
        box.supervisor = box.up()
        yield box
