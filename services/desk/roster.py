"""What agents spend, remember and have scheduled, as far as the caller may know."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any

from bus.views import State
from schemas import limits
from schemas.charter import OPERATOR
from schemas.schedules import local, time_zone
from services.desk import jobs
from services.desk.caller import Caller
from services.views.memories import Memory, may_forget, recalled
from services.views.spending import TOKENS_USED, day_of


async def spending(caller: Caller, profiles: Sequence[str], days: int) -> dict[str, dict[date, int]]:
    """Tokens on each of the company's last days, for those profiles that the caller answers for."""
    today = local(await caller.bus.now(), time_zone(caller.charter.timezone)).date()
    dates = [today - timedelta(back) for back in reversed(range(days))]
    mine = [
        profile for profile in profiles if caller.admin or caller.charter.is_member(caller.person, profile)
    ]

    def used(state: State) -> dict[str, dict[date, int]]:
        state.need(*((TOKENS_USED, day_of(profile, str(day))) for profile in mine for day in dates))
        return {
            profile: {day: state.get(TOKENS_USED, day_of(profile, str(day))) or 0 for day in dates}
            for profile in mine
        }

    return await caller.bus.read(used)


async def remembered(caller: Caller, profile: str) -> list[tuple[Memory, bool]]:
    """What it would recall with the caller in private, and whether the caller may remove each."""
    found = await caller.bus.read(lambda state: recalled(state, [profile], caller.person, None))
    return [(memory, may_forget(caller.charter, caller.person, memory)) for memory in found]


async def routines(caller: Caller, profile: str) -> list[dict[str, Any]]:
    """The caller's own. An admin also sees the operator's, among which are the charter's."""
    owners = sorted({caller.actor, OPERATOR} if caller.admin else {caller.actor})
    return [
        jobs.describe(job)
        for owner in owners
        for job in await jobs.owned_by(caller.bus, owner, limits.JOBS)
        if caller.charter.profile_of(job.plan.agent) == profile
    ]
