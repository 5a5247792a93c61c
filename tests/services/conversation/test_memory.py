import asyncio
import re

from schemas import limits
from services.cli.running.host import WORKERS
from tests.support.agents import approval_in, call, result_of

RULE = "Always link ticket numbers"


async def prompt_for(client, model, to="support"):
    await client.ask("hello", to=to)
    return model.requests[-1].system


async def test_what_is_said_once_holds_for_that_person_and_profile_after_a_restart(staffed, model):
    fleet = await staffed({"support": {}, "tech": {}})
    nina, sam = await fleet.as_people("nina", "sam")
    name = re.search(r"M-\w+", await result_of(nina, "remember", text=RULE))[0]
    await fleet.stop(*WORKERS)
    await fleet.start(*WORKERS)

    assert RULE in await prompt_for(nina, model)
    assert RULE not in await prompt_for(sam, model) + await prompt_for(nina, model, "tech")
    assert RULE not in await sam.ask("/memory")
    assert "no such memory" in await sam.ask(f"/memory forget {name}")
    assert "remember nothing under" in await result_of(sam, "forget", memory_id=name)

    assert RULE in await nina.ask("/memory")
    assert "forgotten" in await nina.ask(f"/memory forget {name}")
    assert RULE not in await prompt_for(nina, model)


async def test_a_memory_for_everyone_needs_a_members_approval(staffed, model):
    nina, sam, peter = await (await staffed()).as_people("nina", "sam", "peter")
    await nina.say(call("remember", text=RULE, for_everyone=True), to="support", conversation="c")
    name = await approval_in(sam, "@support")
    assert "Only a member of Support" in await nina.ask(f"/approve {name}")
    await sam.ask(f"/approve {name}")
    memory = re.search(r"M-\w+", await nina.hears("c", "Remembered as"))[0]
    assert RULE in await prompt_for(peter, model)
    assert "only a member" in await nina.ask(f"/memory forget {memory}")


async def test_memory_is_bounded_however_many_write_at_once(staffed, monkeypatch):
    monkeypatch.setattr(limits, "MEMORIES", 3)
    operator = (await staffed()).operator
    results = await asyncio.gather(*(result_of(operator, "remember", text=f"Fact {n}") for n in range(8)))
    assert sum("is full" in result for result in results) == 5
    assert (await operator.ask("/memory")).count("Fact") == 3
