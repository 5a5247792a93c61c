from services.cli.records import erasure
from tests.support.agents import reply_to, staffed_charter
from tests.support.fleet import CHARTER


async def talk(client, *texts):
    sent = []
    for text in texts:
        sent.append(await client.say(text, to="support", conversation="c"))
        await reply_to(client, sent[-1])
    return sent


async def test_an_erased_text_leaves_the_turns_that_a_worker_remembers(staffed, model):
    fleet = await staffed()
    first, *_ = await talk(fleet.operator, "My password is Zx9hunter2", "Thanks", "One more thing")
    assert "Zx9hunter2" in str(model.requests[-1].messages)

    await erasure.erase(fleet.bus, await erasure.of_message(await fleet.caller(), first["event"]))
    await talk(fleet.operator, "What did I say?")

    assert len(model.requests[-1].messages) == 7
    assert "Zx9hunter2" not in str(model.requests[-1].messages)


async def test_earlier_turns_follow_the_charter_in_force(staffed, model):
    fleet = await staffed()
    await talk(fleet.operator, "One", "Two")
    before = model.requests[-1].messages[0]

    await fleet.apply(staffed_charter(model, {"support": {}}, CHARTER, timezone="Pacific/Chatham"))
    await talk(fleet.operator, "Three")

    after = model.requests[-1].messages[0]
    assert after != before and after[1].endswith("]\nOne")
