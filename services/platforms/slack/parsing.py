"""Slack's messages, as the fleet sees them."""

import re

from services.platforms.model import File, Message, Noise, Person, Quote, Room, RoomKind
from services.platforms.sockets import Json
from services.platforms.text import well_formed

_KINDS: dict[str, RoomKind] = {"channel": "public", "group": "private", "mpim": "group", "im": "direct"}
_SAID = (None, "file_share", "thread_broadcast", "me_message")
_TOKEN = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")


def milliseconds(ts: str) -> int:
    seconds, _, fraction = ts.partition(".")
    return int(seconds) * 1000 + int(fraction[:3].ljust(3, "0"))


def timestamp(ms: int) -> str:
    return "{}.{:03}000".format(*divmod(max(ms, 0), 1000))


def person_of(user: Json) -> Person:
    name = user.get("real_name") or user.get("profile", {}).get("real_name") or user["name"]
    return Person(user["id"], user["name"], well_formed(name))


def room_of(channel: Json) -> Room:
    kind: RoomKind = "private" if channel.get("is_private") else "public"
    kind = "direct" if channel.get("is_im") else "group" if channel.get("is_mpim") else kind
    return Room(channel["id"], kind, channel.get("name", ""), channel.get("topic", {}).get("value", ""))


def decode(text: str) -> str:
    text = _TOKEN.sub(_decode_token, well_formed(text))
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _decode_token(token: re.Match[str]) -> str:
    target, label = token.groups()
    if target.startswith(("@", "#")):
        return target[0] + (label or target[1:])
    if target.startswith("!"):
        return label or f"@{target[1:]}"
    if not label:
        return target
    # Slack makes a link of a bare host or e-mail address, labelled with what was typed.
    return label if re.sub("^(https?://|mailto:)", "", target) == label else f"[{label}]({target})"


class Parser:
    def __init__(self, me: Person, bot_id: str, team_url: str) -> None:
        self.me, self._bot_id, self._team_url = me, bot_id, team_url.rstrip("/")
        self._mention = re.compile(rf"<@{re.escape(me.id)}(?:\|[^<>]*)?>[:,]? ?")

    def event(self, event: Json) -> Message:
        kind = _KINDS.get(event.get("channel_type", ""), "private")
        if event.get("subtype") == "message_changed":
            return self._message(event["message"], event["channel"], kind, "edited")
        return self.stored(event, event["channel"], kind)

    def stored(self, raw: Json, room: str, kind: RoomKind) -> Message:
        return self._message(raw, room, kind, self._noise(raw))

    def press(self, payload: Json, kind: RoomKind) -> Message:
        action, user, container = payload["actions"][0], payload["user"], payload["container"]
        room, at_ms = container["channel_id"], milliseconds(action["action_ts"])
        thread = container.get("thread_ts") or payload.get("message", {}).get("thread_ts")
        return Message(
            id=f"{action['action_ts']}-{user['id']}",
            room=room,
            kind=kind,
            thread=thread or container["message_ts"],
            author=user["id"],
            author_name=user["id"],
            text=well_formed(action["value"]),
            mentioned=True,
            files=(),
            link=self._link(room, container["message_ts"], thread),
            sent_ms=at_ms,
            changed_ms=at_ms,
            pressed=True,
        )

    def is_own(self, raw: Json) -> bool:
        return raw.get("user") == self.me.id or raw.get("bot_id") == self._bot_id

    def _noise(self, raw: Json) -> Noise | None:
        if raw.get("subtype") not in (*_SAID, "bot_message"):
            return "system"
        if self.is_own(raw):
            return "own"
        return "bot" if raw.get("bot_id") or raw.get("user", "USLACKBOT") == "USLACKBOT" else None

    def _message(self, raw: Json, room: str, kind: RoomKind, noise: Noise | None) -> Message:
        text, mentions = self._mention.subn("", raw.get("text") or "")
        author, at_ms = raw.get("user") or raw.get("bot_id") or "", milliseconds(raw["ts"])
        thread = None if raw.get("thread_ts") == raw["ts"] else raw.get("thread_ts")
        return Message(
            id=raw["ts"],
            room=room,
            kind=kind,
            thread=thread,
            author=author,
            author_name=author,
            text=decode(text).strip(),
            mentioned=mentions > 0,
            files=tuple(map(_file, raw.get("files") or ())),
            link=self._link(room, raw["ts"], thread),
            sent_ms=at_ms,
            changed_ms=at_ms,
            noise=noise,
            quotes=_quotes(raw["attachments"]) if raw.get("attachments") else (),
        )

    def _link(self, room: str, ts: str, thread: str | None) -> str:
        link = f"{self._team_url}/archives/{room}/p{ts.replace('.', '')}"
        return f"{link}?thread_ts={thread}&cid={room}" if thread else link


def _quotes(attachments: list[Json]) -> tuple[Quote, ...]:
    """A web page's preview is an attachment too, with neither mark."""
    return tuple(
        Quote(well_formed(each.get("author_name") or ""), decode(each["text"]))
        for each in attachments
        if (each.get("is_share") or each.get("is_msg_unfurl")) and each.get("text")
    )


def _file(file: Json) -> File:
    media_type = file.get("mimetype") or ""
    return File(
        name=well_formed(file.get("name") or "file"),
        media_type=media_type,
        size=int(file.get("size") or 0),
        url=file.get("url_private_download") or file.get("url_private") or "",
        voice=file.get("subtype") == "slack_audio" or media_type.startswith("audio/"),
    )
