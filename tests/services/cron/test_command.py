import asyncio

from tests.support.processes import Sandbox


def test_preview_needs_no_fleet():
    with Sandbox() as sandbox:
        words = [
            "cron",
            "preview",
            "30 2 * * *",
            "--timezone",
            "Europe/Warsaw",
            "--after",
            "2027-03-27T12:00:00Z",
        ]
        assert sandbox.json(*words, "--count", 2) == [
            "2027-03-28T03:00:00+02:00",
            "2027-03-29T02:30:00+02:00",
        ]
        assert "too frequent" in sandbox.error("cron", "preview", "every 1s")


async def test_a_job_is_added_paused_and_removed(staffed):
    fleet = await staffed()
    with Sandbox(FLEETBUS_REDIS_URL=fleet.environment["FLEETBUS_REDIS_URL"]) as sandbox:

        def cron(*words):
            return asyncio.to_thread(sandbox.json, "cron", *words)

        job = await cron("add", "every 10m", "Look around", "-p", "support")
        assert (await cron("pause", job["id"]))["status"] == "paused"
        assert [each["prompt"] for each in await cron("list")] == ["Look around"]
        assert (await cron("remove", job["id"]))["status"] == "removed"
