"""When a job runs: once, at an interval, or by a cron expression. Times are in milliseconds."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from schemas.errors import FleetError, suggestion
from schemas.sections import milliseconds

SHORTEST_INTERVAL_MS = 60_000
FARTHEST_MS = 3653 * 86_400_000

_FORMS = (
    "a cron expression such as '0 9 * * 1-5', 'every 10m', 'in 2h', 'tomorrow 10:00' or '2027-03-01 10:00'"
)
_NICKNAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}
_NEAR_DAY = re.compile(r"(today|tomorrow)(?: at)? ([0-9]{1,2})(?::([0-9]{2}))? ?(am|pm)?")
_DATE_AND_TIME = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})(?:t| at | )([0-9]{1,2}:.+)")


@dataclass(frozen=True)
class Once:
    at: int

    def after(self, now: int, _: int) -> int | None:
        return self.at if self.at > now else None


@dataclass(frozen=True)
class Interval:
    every: int

    def after(self, now: int, anchor: int) -> int | None:
        """It keeps in step with `anchor`, however late a run was."""
        return anchor + ((now - anchor) // self.every + 1) * self.every


@dataclass(frozen=True)
class Cron:
    expression: str
    zone: ZoneInfo

    def after(self, now: int, _: int) -> int | None:
        # In a repeated hour, cronsim can name that hour's first pass, which is over.
        runs = (_stamp(run) for run in CronSim(self.expression, local(now, self.zone)))
        return next((run for run in runs if run > now), None)


Schedule = Once | Interval | Cron


def time_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        advice = suggestion(name, available_timezones())
        raise FleetError(f"There is no time zone '{name[:64]}'. {advice}") from None


def local(stamp: int, zone: ZoneInfo) -> datetime:
    return datetime.fromtimestamp(stamp / 1000, zone)


def parse_schedule(written: str, timezone: str, now: int) -> Schedule:
    text, zone = " ".join(written.lower().split())[:200], time_zone(timezone)
    word, _, rest = text.partition(" ")
    try:
        if word == "in":
            return Once(now + milliseconds(rest))
        if word == "every":
            return _interval(milliseconds(rest if rest[:1].isdigit() else f"1 {rest}"))
        if moment := _moment(text, local(now, zone)):
            return Once(_stamp(moment if moment.tzinfo else _on_the_clock(moment, zone)))
        if len((expression := _NICKNAMES.get(text, text)).split()) == 5:
            CronSim(expression, local(now, zone))
            return Cron(expression, zone)
    except (ValueError, OverflowError, CronSimError) as error:
        raise FleetError(f"'{text}' is no schedule ({str(error).lower()}). Write {_FORMS}.") from None
    raise FleetError(f"'{text}' is no schedule. Write {_FORMS}.")


def first_run(written: str, timezone: str, now: int) -> tuple[Schedule, int]:
    schedule = parse_schedule(written, timezone, now)
    if (due := schedule.after(now, now)) is None:
        is_now = f"It is now {spoken(now, timezone)}"
        raise FleetError(f"'{written[:80]}' is in the past, or never comes. {is_now}.")
    if due - now > FARTHEST_MS:
        raise FleetError(f"'{written[:80]}' is more than ten years away.")
    return schedule, due


def recurring(written: str, timezone: str) -> Schedule:
    schedule = parse_schedule(written, timezone, 0)
    if isinstance(schedule, Once):
        raise FleetError(
            "A routine in the charter must repeat. Give a cron expression, or such as 'every 1h'."
        )
    return schedule


def spoken(stamp: int, timezone: str) -> str:
    return f"{local(stamp, time_zone(timezone)):%A %Y-%m-%d %H:%M} ({timezone})"


def _interval(every: int) -> Interval:
    if every < SHORTEST_INTERVAL_MS:
        raise FleetError("That is too frequent: a job may run once a minute at most.")
    return Interval(every)


def _moment(text: str, now: datetime) -> datetime | None:
    if near := _NEAR_DAY.fullmatch(text):
        hour = int(near[2])
        hour = hour % 12 + 12 * (near[4] == "pm") if near[4] and hour <= 12 else hour
        day = now.date() + timedelta(days=near[1] == "tomorrow")
        return datetime.combine(day, time(hour, int(near[3] or 0)))
    if dated := _DATE_AND_TIME.fullmatch(text):
        clock = dated[2].upper()
        return datetime.fromisoformat(f"{dated[1]}T{'0' * (clock[1] == ':')}{clock}")
    return None


def _on_the_clock(moment: datetime, zone: ZoneInfo) -> datetime:
    """A time that the clocks skip is the moment of the change; one that they repeat is its first."""
    while (aware := moment.replace(tzinfo=zone)).astimezone(UTC).astimezone(zone).replace(
        tzinfo=None
    ) != moment:
        moment = moment.replace(second=0) + timedelta(minutes=1)
    return aware


def _stamp(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)
