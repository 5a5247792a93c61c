import asyncio

import pytest

from schemas.errors import FleetError
from services.desk import memories
from tests.support.agents import approval_in, call, result_of
from tests.support.fleet import CHARTER
from tests.support.processes import Sandbox


def test_profiles_are_made_and_shown_with_no_fleet_running():
    with Sandbox(CHARTER) as box:
        made = box.text("profile", "create", "tech", "--model", "openai:big", "--api-key-env", "TECH_KEY")
        assert "TECH_KEY" in made
        assert box.json("profile", "clone", "tech", "spare")["key_variable"] == "OPENAI_API_KEY"
        statuses = {each["profile"]: each["status"] for each in box.json("profile", "list")}
        assert (statuses["support"], statuses["tech"], statuses["spare"]) == ("no model", "agent", "agent")
        assert "helpful colleague" in box.text("profile", "show", "Spare")
        assert "Did you mean 'spare'?" in box.error("profile", "show", "spar")


async def test_people_see_and_remove_their_own_memories_and_admins_all(staffed):
    fleet = await staffed({"support": {}, "tech": {}})
    nina, sam = await fleet.as_people("nina", "sam")
    await result_of(nina, "remember", text="Nina's own")
    await result_of(sam, "remember", to="tech", text="Sam's own")
    await nina.say(call("remember", text="For all", for_everyone=True), to="support", conversation="c")
    await sam.ask(f"/approve {await approval_in(sam, '@support')}")
    await nina.hears("c", "Remembered as")

    async def seen_by(person, profile=None):
        return {
            each["text"]: each["id"] for each in await memories.every(await fleet.caller(person), profile)
        }

    ids = await seen_by("marta")
    assert ids.keys() == {"Nina's own", "Sam's own", "For all"}
    assert (await seen_by("nina")).keys() == {"Nina's own", "For all"}
    assert (await seen_by("sam", "Tech")).keys() == {"Sam's own"}
    for text, why in {"Sam's own": "no memory", "For all": "only a member"}.items():
        with pytest.raises(FleetError, match=why):
            await memories.forget(await fleet.caller("nina"), ids[text])

    with Sandbox(FLEETBUS_REDIS_URL=fleet.environment["FLEETBUS_REDIS_URL"]) as box:
        await asyncio.to_thread(box.text, "memory", "forget", ids["For all"].lower(), "--as", "sam")
        listed = await asyncio.to_thread(box.text, "memory", "list", "--as", "nina")
    assert "Nina's own" in listed and "For all" not in listed
