"""The API's routes beyond messages and handoffs: what the dashboard shows and does."""

import asyncio
from pathlib import Path
from typing import Any, get_args

from aiohttp import web

from schemas import limits
from schemas.errors import FleetError, suggestion
from schemas.events.jobs import JobVerb
from services.desk import adoption, approvals, jobs, letters, memories, organisation, pairing, status
from services.desk.changes import Changes, Watcher
from services.desk.requests import Id, NewJob, Request, Text
from services.profiles import catalog, making
from services.web import streams
from services.web.gate import CALLER, query_of, reply

CHANGES = web.AppKey("changes", Changes)
CHARTER_FILE = web.AppKey[Path | None]("charter_file")

routes = web.RouteTableDef()

_JOB_VERBS = get_args(JobVerb)
# A busy fleet's events reach a page as one notice in this time.
_GATHER_S = 0.05


class NewProfile(Request, frozen=True):
    """A key or a server's address is never taken here, since either can direct a credential."""

    profile: Id
    clone: Id = ""
    name: Id = ""
    emoji: Id = ""
    model: Id = ""
    soul: Text = ""


class JobChange(Request, frozen=True):
    id: Id = ""


def local_charter(request: web.Request) -> Path | None:
    file = request.app[CHARTER_FILE]
    return file if file and file.is_file() else None


@routes.get("/api/changes")
async def watch_changes(request: web.Request) -> web.StreamResponse:
    caller, seen, end = request[CALLER], await streams.place(request), await streams.end_of_log(request)
    watcher = Watcher(caller, tuple(request.query.get("on", "").split(",")), request.query.get("trail", ""))

    async def take() -> dict[str, Any]:
        if watcher.latest:
            await asyncio.sleep(_GATHER_S)
        return {"id": await watcher.next()}

    with request.app[CHANGES].watched_by(watcher, end):
        # What happened before the watcher joined is not judged: the page just looks again.
        if seen != (end := await streams.end_of_log(request)):
            watcher.stir(end)
        await organisation.note_presence(caller)
        return await streams.send(request, take, seen)


@routes.get("/api/organisation")
async def read_organisation(request: web.Request) -> web.Response:
    return reply(await organisation.read(request[CALLER]))


@routes.get("/api/adoption")
async def read_adoption(request: web.Request) -> web.Response:
    return reply(await adoption.report(request[CALLER], adoption.AdoptionQuery.of(query_of(request))))


@routes.get("/api/adoption.csv")
async def export_adoption(request: web.Request) -> web.Response:
    report = await adoption.report(request[CALLER], adoption.AdoptionQuery.of(query_of(request)))
    headers = {"Content-Disposition": 'attachment; filename="adoption.csv"', "Cache-Control": "no-store"}
    # Without a BOM, Excel reads the names in its own code page.
    body = adoption.as_csv(report.rows).encode("utf-8-sig")
    return web.Response(body=body, content_type="text/csv", charset="utf-8", headers=headers)


@routes.get("/api/approvals")
async def list_approvals(request: web.Request) -> web.Response:
    return reply({"approvals": await approvals.waiting(request[CALLER])})


@routes.post("/api/approvals/{id}/{verb:approve|deny}")
async def answer_approval(request: web.Request) -> web.Response:
    granted = request.match_info["verb"] == "approve"
    return reply(await approvals.answer(request[CALLER], request.match_info["id"], granted=granted))


@routes.post("/api/pairings/{code}/approve")
async def approve_pairing(request: web.Request) -> web.Response:
    return reply(await pairing.approve(request[CALLER], request.match_info["code"]))


@routes.get("/api/jobs")
async def list_jobs(request: web.Request) -> web.Response:
    return reply({"jobs": await jobs.every(request[CALLER], limits.JOBS)})


@routes.post("/api/jobs")
async def add_job(request: web.Request) -> web.Response:
    return reply(await jobs.add(request[CALLER], NewJob.from_json(await request.read())), 201)


@routes.post("/api/jobs/{id}/{verb}")
async def change_job(request: web.Request) -> web.Response:
    verb: Any = request.match_info["verb"]
    if verb not in _JOB_VERBS:
        raise FleetError(f"There is no verb '{verb[:40]}'. {suggestion(verb, _JOB_VERBS)}", "unknown")
    said = JobChange.from_json(await request.read())
    return reply(await jobs.change(request[CALLER], request.match_info["id"], verb, said.id))


@routes.get("/api/profiles")
async def list_profiles(request: web.Request) -> web.Response:
    return reply({"profiles": catalog.every(request[CALLER])})


@routes.post("/api/profiles")
async def add_profile(request: web.Request) -> web.Response:
    caller, new = request[CALLER], NewProfile.from_json(await request.read())
    if (file := local_charter(request)) is None:
        raise FleetError(
            "The charter's file is not on this machine. Use: fleetbus profile create", "conflict"
        )
    if new.clone:
        made = await asyncio.to_thread(making.clone, caller, file, new.clone, new.profile)
    else:
        settings = new.model_dump(include={"name", "emoji", "model"})
        made = await asyncio.to_thread(making.create, caller, file, new.profile, settings, new.soul)
    return reply(made | {"message": "It is saved, and appears once the charter is applied."}, 201)


@routes.post("/api/memories/{id}/forget")
async def forget_memory(request: web.Request) -> web.Response:
    return reply(await memories.forget(request[CALLER], request.match_info["id"]))


@routes.get("/api/status")
async def read_status(request: web.Request) -> web.Response:
    return reply({"queues": await status.read(request[CALLER])})


@routes.get("/api/dead-letters")
async def list_letters(request: web.Request) -> web.Response:
    return reply(await letters.newest(request[CALLER]))


@routes.post("/api/dead-letters/{id}/{verb:retry|drop}")
async def settle_letter(request: web.Request) -> web.Response:
    retry = request.match_info["verb"] == "retry"
    return reply(await letters.settle(request[CALLER], request.match_info["id"], retry=retry))
