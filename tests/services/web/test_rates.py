from schemas import limits


async def test_a_noisy_person_is_refused_and_nobody_else_is(start_fleet, monkeypatch):
    monkeypatch.setattr(limits, "WRITES", 3)
    monkeypatch.setattr(limits, "WRITES_PERIOD_S", 10**12)
    fleet = await start_fleet()
    nina, sam = await fleet.as_people("nina", "sam")
    for caller, last in ((nina, 429), (fleet.operator, 202)):
        replies = [await caller.post("/api/messages", {"text": "/help"}) for _ in range(4)]
        assert [reply.status for reply in replies] == [202, 202, 202, last]
    await sam.say("/help")
    assert (await nina.get("/api/handoffs")).status == 200
    assert len(await fleet.events("message.received")) == 8
