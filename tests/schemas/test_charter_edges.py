# Belongs in tests/schemas/.
import pkgutil
from importlib import import_module

import pytest

from schemas import events
from schemas.charter_file import CharterError, load_charter
from schemas.envelope import Body
from schemas.wiring import RECIPIENTS

TECH = "people: {sam: {}}\ndepartments:\n  tech:\n    owns: bugs\n"


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "fleet.yaml").write_text(text, encoding="utf-8")
        return load_charter(tmp_path / "fleet.yaml")

    return load


@pytest.mark.parametrize("text", ["- tech", "Some notes about the fleet"])
def test_a_file_that_holds_no_keys_is_explained(load, text):
    with pytest.raises(CharterError, match="must hold 'key: value' lines"):
        load(text)


def test_an_allow_list_whose_last_name_is_taken_out_allows_nobody(load):
    charter = load(TECH + "profiles:\n  tech:\n    allow:\n    # - sam")

    assert not charter.may_use("sam", "tech")


def test_a_name_may_be_in_any_script(load):
    assert load(TECH + "  बिक्री: {owns: quotes}").department("बिक्री")


def test_every_event_has_a_row_in_the_table():
    modules = [import_module(each.name) for each in pkgutil.iter_modules(events.__path__, "schemas.events.")]
    classes = {value for module in modules for value in vars(module).values() if isinstance(value, type)}

    assert {each for each in classes if issubclass(each, Body) and "type" in vars(each)} == set(RECIPIENTS)
