"""Everything that the fleet does in a chat. Each conversation has its own place in the queue."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from bus.core import Bus
from bus.handlers import Output
from schemas.charter import Charter
from schemas.envelope import Body, Event
from schemas.events import chat
from schemas.events.chat import Place
from schemas.events.messages import NoticePosted, Said, department_at, direct_line, inbox_of
from services.desk import handoffs, repeats, sign_in
from services.desk.caller import Caller
from services.notifier import wording
from services.notifier.destinations import Destinations
from services.notifier.notices import ACTOR
from services.notifier.posting import Posting
from services.notifier.signs import Signs
from services.platforms.accounts import Accounts
from services.platforms.errors import Misconfigured, Refused, TryAgain, as_retry
from services.platforms.model import Button
from services.views.charters import current_charter
from services.views.guests import people_on
from services.views.handoffs import HANDOFFS
from services.views.places import ANCHORS, anchor_key


class Courier:
    def __init__(self, bus: Bus, accounts: Accounts, dashboard_url: str) -> None:
        self._bus, self._accounts, self._dashboard_url = bus, accounts, dashboard_url
        self._destinations, self._signs = Destinations(bus, accounts), Signs(bus, accounts)

    async def aclose(self) -> None:
        await self._signs.aclose()

    async def work(self, event: Event[Any]) -> Sequence[Output]:
        try:
            return [event.then(outcome, ACTOR) for outcome in await self._outcomes(event)]
        except (TryAgain, Misconfigured) as error:
            raise as_retry(error) from None
        except Refused:
            self._destinations.forget()
            raise

    async def _outcomes(self, event: Event[Any]) -> Sequence[Body]:
        match data := event.data:
            case chat.PersonSought():
                found = await self._accounts[data.account].find_person(data.name)
                return [chat.PersonFound(user=found.id, name=found.name) if found else _NOBODY]
            case chat.Relayed():
                said: Sequence[Event[Any]] = await self._bus.log.get([data.said])
                return await self._deliver(said[0], data.conversation, event)
            case Said() if data.role != "person":
                return await self._deliver(event, data.conversation, event)
            case _:
                await self._signs.show(event)
                return []

    async def _deliver(self, said: Event[Said], to: str, task: Event[Any]) -> Sequence[Body]:
        charter = await self._bus.read(current_charter)
        if chat.is_in_chat(to):
            await self._post(said, Place.of(to), task, charter)
            return [chat.Delivered(to=to)]
        if person := chat.person_on(to):
            room = await self._destinations.direct(charter, person, said.actor)
            return [await self._announce(said, room, task, charter) if room else chat.Delivered(to=None)]
        department = charter.departments.get(to[1:])
        if department and department.channel:
            channel = await self._destinations.channel(charter, department.channel, to[1:])
            if channel and (shown := await self._fit_for(channel, said)):
                return [await self._announce(shown, channel, task, charter)]
        return [
            chat.Relayed(conversation=direct_line(each), said=said.id) for each in _in_chat(charter, to[1:])
        ]

    async def _fit_for(self, channel: Place, said: Event[Said]) -> Event[Said] | None:
        """An approver must see the whole call, so in place of a public channel the members are asked."""
        notice = said.data
        if not (isinstance(notice, NoticePosted) and (notice.approval or notice.in_public)):
            return said
        if not await self._is_public(channel):
            return said
        return (
            replace(said, data=notice.model_copy(update={"text": notice.in_public}))
            if notice.in_public
            else None
        )

    async def _is_public(self, place: Place) -> bool:
        return (await self._accounts[place.account].room(place.room)).kind == "public"

    async def _announce(self, said: Event[Said], room: Place, task: Event[Any], charter: Charter) -> Body:
        """All word of one handoff or approval goes in one thread, which the first opens."""
        notice = said.data if isinstance(said.data, NoticePosted) else None
        subject = notice and (notice.approval or notice.handoff)
        if subject and (anchor := await self._bus.get(ANCHORS, anchor_key(room, subject))):
            await self._post(said, Place.of(anchor), task, charter)
            return chat.Delivered(to=anchor)
        context = await self._context(notice, room, charter) if notice else ""
        first = await self._post(said, room, task, charter, context)
        return chat.Delivered(to=replace(room, thread=first if subject else None).conversation, about=subject)

    async def _post(
        self, said: Event[Said], place: Place, task: Event[Any], charter: Charter, more: str = ""
    ) -> str | None:
        platform = self._accounts[place.account]
        posting = Posting(self._bus, platform, place, task, await repeats.of_post(self._bus, said))
        if isinstance(said.data, chat.FileSent):
            await posting.upload(said.data.name, said.data.text.encode())
            return None
        if isinstance(said.data, NoticePosted) and said.data.sign_in and said.person:
            more = f"\n{await sign_in.link(self._bus, said.person, self._dashboard_url)}"
        buttons = await self._buttons(said.data) if platform.has_buttons else ()
        return await posting.post(wording.text(charter, place.account, said) + more, buttons)

    async def _buttons(self, said: Said) -> Sequence[Button]:
        if not isinstance(said, NoticePosted):
            return ()
        return wording.buttons(said, is_for_owner=await self._is_for_owner(said))

    async def _context(self, notice: NoticePosted, room: Place, charter: Charter) -> str:
        """It is for the two departments, and anyone may read a public channel."""
        if not (notice.handoff and await self._is_for_owner(notice)) or await self._is_public(room):
            return ""
        owner = Caller(f"agent:{department_at(notice.conversation)}", charter, self._bus)
        handoff = await handoffs.find(owner, notice.handoff)
        (context,) = (await handoffs.contexts(owner, [handoff])).values()
        return wording.quoted(context) if context != handoff.title else ""

    async def _is_for_owner(self, notice: NoticePosted) -> bool:
        handoff = await self._bus.get(HANDOFFS, notice.handoff) if notice.handoff else None
        return handoff is not None and notice.conversation == inbox_of(handoff.to)


_NOBODY = chat.PersonFound(user=None)


def _in_chat(charter: Charter, department: str) -> list[str]:
    """Those who are told in place of a channel. Admins stand in where it names no member."""
    entry = charter.departments.get(department)
    members = entry.members if entry and entry.members else filter(charter.is_admin, charter.people)
    platforms = {account.platform for account in charter.platforms.accounts.values()}
    reachable = {person for platform in platforms for person in people_on(charter, platform)}
    return [member for member in members if member in reachable]
