"""Rocket.Chat's messages, as the fleet sees them."""

import re
from datetime import UTC, datetime
from urllib.parse import quote

from services.platforms.model import File, Message, Noise, Person, Quote, Room, RoomKind
from services.platforms.sockets import Json
from services.platforms.text import well_formed

# A sender's clock may be this far from the server's.
SENDER_SKEW_MS = 10_000

_SLOWEST_ARRIVAL_MS = 120_000
_PATHS = {"public": "channel", "private": "group"}
_QUOTE_LINKS = re.compile(r"^(?:\[ \]\(\S+\)\s*)+")


def milliseconds(date: Json | str) -> int:
    if isinstance(date, str):
        return round(datetime.fromisoformat(date).timestamp() * 1000)
    return int(date["$date"])


def iso(ms: int) -> str:
    return datetime.fromtimestamp(ms / 1000, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def person_of(user: Json) -> Person:
    username = user.get("username", "")
    return Person(user["_id"], username, user.get("name") or username)


def channel_kind(letter: str) -> RoomKind:
    return "public" if letter == "c" else "private"


def room_of(room: Json) -> Room:
    kind = channel_kind(room["t"])
    if room["t"] == "d":
        kind = "direct" if len(room.get("uids", ())) in (1, 2) else "group"
    return Room(room["_id"], kind, room.get("name", ""), room.get("topic") or "", bool(room.get("encrypted")))


class Parser:
    def __init__(self, me: Person, url: str, site_url: str) -> None:
        self._me, self._url, self._site_url = me, url, site_url
        self._mention = re.compile(rf"(?<!\w)@{re.escape(me.username)}(?![\w-]|\.\w)[:,]? ?", re.IGNORECASE)

    def live(self, raw: Json, room: Room, joined: bool) -> Message:
        """Every change sends the whole message again, with nothing to say that it is not new."""
        return self._message(raw, room, (self._noise(raw) or _change(raw)) if joined else "unjoined")

    def stored(self, raw: Json, room: Room) -> Message:
        """Words that a moderator put there are not the author's."""
        editor = (raw.get("editedBy") or raw["u"])["_id"]
        return self._message(raw, room, self._noise(raw) or ("edited" if editor != raw["u"]["_id"] else None))

    def _noise(self, raw: Json) -> Noise | None:
        if raw["u"]["_id"] == self._me.id and not raw.get("t"):
            return "own"
        if kind := raw.get("t"):
            return "encrypted" if kind == "e2e" else "system"
        return "bot" if raw.get("bot") else None

    def _message(self, raw: Json, room: Room, noise: Noise | None) -> Message:
        mentioned = any(mention.get("_id") == self._me.id for mention in raw.get("mentions") or ())
        text = "" if raw.get("t") else _own_words(raw.get("msg") or _caption(raw))
        author, thread = person_of(raw["u"]), raw.get("tmid")
        return Message(
            id=raw["_id"],
            room=room.id,
            kind=room.kind,
            thread=thread,
            author=author.id,
            author_name=well_formed(author.name),
            text=(self._mention.sub("", text) if mentioned else text).strip(),
            mentioned=mentioned,
            files=self._files(raw),
            link=self._link(room, thread or raw["_id"]),
            sent_ms=milliseconds(raw["ts"]),
            changed_ms=milliseconds(raw["_updatedAt"]),
            noise=noise,
            quotes=_quotes(raw),
        )

    def _link(self, room: Room, thread: str) -> str:
        # The usual `?msg=` link would be quoted wherever the bot repeats it, so it could not be posted.
        place = f"{_PATHS[room.kind]}/{quote(room.name)}" if room.kind in _PATHS else f"direct/{room.id}"
        return f"{self._site_url}/{place}/thread/{quote(thread, safe='')}"

    def _files(self, raw: Json) -> tuple[File, ...]:
        files = raw.get("files") or ([raw["file"]] if raw.get("file") else ())
        return tuple(self._file(file) for file in files if file.get("typeGroup") != "thumb")

    def _file(self, file: Json) -> File:
        # A sender can put any address in an attachment, so it is built from the id.
        name, media_type = well_formed(file.get("name") or "file"), file.get("type") or ""
        url = f"{self._url}/file-upload/{_segment(file['_id'])}/{_segment(name)}"
        return File(name, media_type, int(file.get("size") or 0), url, media_type.startswith("audio/"))


def _segment(text: str) -> str:
    return quote(text, safe="") if text.strip(".") else "_"


def _own_words(text: str) -> str:
    return _QUOTE_LINKS.sub("", well_formed(text))


def _quotes(raw: Json) -> tuple[Quote, ...]:
    return tuple(
        Quote(well_formed(each.get("author_name") or ""), _own_words(each["text"]))
        for each in raw.get("attachments") or ()
        if each.get("message_link") and each.get("text")
    )


def _caption(raw: Json) -> str:
    uploads = (each for each in raw.get("attachments") or () if each.get("type") == "file")
    return next((each.get("description") or "" for each in uploads), "")


def _change(raw: Json) -> Noise | None:
    if raw.get("editedAt"):
        return "edited"
    # A reaction that is taken back leaves no trace but the time.
    late = milliseconds(raw["_updatedAt"]) - milliseconds(raw["ts"]) > _SLOWEST_ARRIVAL_MS
    return "resent" if late or raw.get("reactions") or raw.get("tcount") else None
