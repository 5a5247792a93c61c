import pkgutil
from importlib import import_module

import pytest

from schemas import events
from schemas.envelope import Body
from schemas.errors import FleetError
from schemas.events.handoffs import handoff_id
from schemas.settings import Settings
from schemas.wiring import RECIPIENTS


def test_every_event_has_a_type_of_its_own():
    modules = [import_module(each.name) for each in pkgutil.iter_modules(events.__path__, "schemas.events.")]
    classes = {value for module in modules for value in vars(module).values() if isinstance(value, type)}
    bodies = {each for each in classes if issubclass(each, Body) and "type" in vars(each)}

    assert bodies >= set(RECIPIENTS)
    assert len({body.type for body in bodies}) == len(bodies)


@pytest.mark.parametrize("typed", ["H-42", "h-42", "H42", " 42 ", "H-042", "H-42,"])
def test_a_handoffs_id_is_read_however_it_is_typed(typed):
    assert handoff_id(typed) == "H-42"


@pytest.mark.parametrize("typed", ["", "H-", "WEB-42", "H-4 2", "9" * 13])
def test_other_words_are_no_handoffs_id(typed):
    assert handoff_id(typed) is None


@pytest.mark.parametrize("port", ["http", "0", "70000"])
def test_a_wrong_setting_is_named(port):
    with pytest.raises(FleetError, match=r"^FLEETBUS_PORT should be"):
        Settings.of({"FLEETBUS_PORT": port})
