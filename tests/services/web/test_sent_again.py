"""A call that is sent again with its id, as after a lost answer, does nothing new."""

from services.cron import keeping

JOB = {"schedule": "every 1h", "prompt": "Look.", "profile": "support"}


async def test_a_job_sent_again_with_its_id_is_made_and_run_once(staffed):
    fleet = await staffed()
    nina, olga = await fleet.as_people("nina", "olga")

    first, again, olgas = [
        (await each.post("/api/jobs", JOB | {"id": "1"})).expect(201) for each in (nina, nina, olga)
    ]
    for _ in range(2):
        (await nina.post(f"/api/jobs/{first['id']}/run", {"id": "1"})).expect(200)
        await fleet.idle()

    assert first == again and olgas["id"] != first["id"]
    assert len(await fleet.events("job.created")) == 2
    assert len(await fleet.events("job.run_started")) == 1


async def test_a_verb_sent_again_with_its_id_is_done_once(fleet):
    sam = await fleet.as_person("sam")
    await sam.open("tech")

    for verb in ("comment", "comment", "cancel", "reopen", "cancel"):
        await sam.do(verb, "H-1", note="Sorry.", id="1")

    steps = [each["type"].removeprefix("handoff.") for each in (await sam.handoff("H-1"))["history"]]
    assert steps == ["opened", "commented", "cancelled", "reopened"]


async def test_a_repeat_shows_nothing_of_a_handoff_that_has_left_the_callers_sight(fleet):
    peter = await fleet.as_person("peter")
    await fleet.operator.open("tech")
    await peter.do("reassign", "H-1", to="support", id="1")
    await fleet.operator.do("complete", "H-1", note="For Support alone.")

    again = await peter.do("reassign", "H-1", to="support", id="1")

    assert again == {"id": "H-1", "to": "support", "ticket_id": None, "status": "ready"}


async def test_a_request_that_became_a_dead_letter_says_so_until_it_is_retried(staffed, monkeypatch):
    fleet, job = await staffed(), JOB | {"id": "1"}
    with monkeypatch.context() as patch:
        patch.setattr(keeping, "create", lambda *_: 1 / 0)
        assert "dlq list" in (await fleet.operator.post("/api/jobs", job)).error(503)

    (letter,) = await fleet.dead_letters()
    (await fleet.operator.post(f"/api/dead-letters/{letter}/retry")).expect(200)
    created = await fleet.event("job.created")

    assert (await fleet.operator.post("/api/jobs", job)).expect(201)["id"] == created.data.job
