import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas import limits
from services.desk.quota import Quota
from tests.support.agents import Gate
from tests.support.waiting import until

MOST = 5


@pytest.fixture(autouse=True)
def few(monkeypatch):
    monkeypatch.setattr(limits, "CHAT_MESSAGES_A_MINUTE", MOST)


def next_minute(server):
    server.clock_offset_ms += 61_000 - server.now_ms() % 60_000


async def heard(fleet):
    return [event.data.text for event in await fleet.events("message.received") if event.data.text != "!help"]


async def test_a_noisy_person_is_told_once_and_starves_nobody(start, office, server, model, settle):
    model.script = gate = Gate()
    fleet = await start(profiles={"support": {"concurrency": MOST + 1}})
    next_minute(server)
    asked = [office.mention(office.nina, f"slow {number}") for number in range(100)]
    await until(lambda: len(model.requests) >= MOST)
    office.dm(office.sam, "hello")
    await office.hears("Echo: hello")

    gate.opened.set()
    await settle(fleet)
    assert {post.thread for post in office.holding("Echo: slow")} == set(asked[:MOST])
    assert [post.thread for post in office.holding("more than 5 messages")] == [asked[MOST]]
    next_minute(server)
    office.dm(office.nina, "calm again")
    await office.hears("Echo: calm again")


@pytest.mark.parametrize("platform_name", ["rocketchat"])
async def test_what_was_refused_stays_so_on_a_new_replica(start, office, server, settle, monkeypatch):
    fleet = await start()
    next_minute(server)
    for number in range(MOST + 3):
        office.dm(office.nina, f"number {number}")
    await settle(fleet)

    monkeypatch.setattr(limits, "CHAT_MESSAGES_A_MINUTE", 100)
    await fleet.start("ingress")
    await until(lambda: server.listeners() == 2)
    next_minute(server)
    office.dm(office.nina, "last")
    await office.hears("last")
    await settle(fleet)
    assert await heard(fleet) == [*(f"number {number}" for number in range(MOST)), "last"]


async def test_a_catch_up_goes_by_the_messages_own_times(start, office, server, settle):
    fleet = await start()
    server.accepts_sockets = False
    server.drop_sockets()
    for minute in range(3):
        next_minute(server)
        for number in range(MOST):
            (office.dm if number % 2 else office.mention)(office.nina, f"said {minute}.{number}")
    server.accepts_sockets = True

    async def all_are_heard():
        return len(await heard(fleet)) == 3 * MOST

    await until(all_are_heard, seconds=20)
    await settle(fleet)
    assert not office.holding("more than")


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 29))))
def test_a_quota_counts_each_message_once_in_any_order(messages):
    quota, verdicts = Quota(3, 10), {}
    for person, at in messages:
        verdict = quota.admits(person, at, at)
        assert verdicts.setdefault((person, at), verdict) == verdict
    for period in {(person, at // 10) for person, at in messages}:
        within = [verdict for (person, at), verdict in verdicts.items() if (person, at // 10) == period]
        assert within == [index < 3 for index in range(len(within))]
