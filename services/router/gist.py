"""The words of a request that say what is wanted: no greeting, signature, quoted mail or pasted log."""

import re
from itertools import takewhile

_QUOTED_MAIL = re.compile(
    r"(on|w dniu|dnia|am|le|(pon|wt|śr|czw|pt|sob|niedz)\.,) .{5,200}"
    r"(wrote|napisał\S*|pisze|schrieb.*|écrit) ?:$"
    r"|[-_ ]*(begin )?(original message|forwarded message|wiadomość (oryginalna|przekazana))[-_: ]*$"
    r"|(from|od): .*@|-- ?$|sent from my |wysłane z ",
    re.I,
)
_FAREWELL = (
    r"((best|kind|warm|with) )*(regards|wishes)|best|br|cheers|(yours )?sincerely|(many )?thanks"
    r"( in advance| a lot| again)?|thank you( very much| in advance)?|pozdrawiam( serdecznie)?|pozdrowienia"
    r"|z poważaniem|(z góry )?dziękuję|dzięki"
)
_NAME = r"(?-i:[A-ZŁŚŻ])[\w.'-]*"
_SIGN_OFF = re.compile(rf"({_FAREWELL})[,.! ]*({_NAME} ?){{0,3}}+$", re.I)
_INLINE_SIGN_OFF = re.compile(rf"(?<=[.!?]) ({_FAREWELL})([.!]*|[,.!] {_NAME}[^.!?]{{0,80}}\.?)$", re.I)
_THANKS = re.compile(r"(thanks|thank you)[.!]+", re.I)
_FULL_NAME = re.compile(rf"{_NAME}( {_NAME}){{1,2}}( ?[|,·] .*)?")
_CONTACT = re.compile(r"\S@\w|www\.|https?://|\d[\d ()-]{7,20}\d")
_GREETING = re.compile(
    r"((hi|hello|hey|dear|good (morning|afternoon|evening)|cześć|hej|dzień dobry|witam|szanown\w+)"
    rf"( (there|all|team|everyone|folks|{_NAME})){{0,3}}+ ?([,.!:]+|$)\s*"
    r"|(i )?hope (you|this|all|your)\b[^.!?]{0,60}(well|good|great|weekend)[.!]\s*"
    r"|(thanks|thank you)[,.!]+\s*)+",
    re.I,
)
_LOG_LINE = re.compile(
    r"\W{0,2}(\d{4}[-/]\d\d[-/]\d\d[ T_]|[A-Z][a-z]{2} +\d\d? )?\d\d:\d\d:\d\d"
    r"|\W{0,2}(TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|CRITICAL)\b"
    r"|\d{1,3}(\.\d{1,3}){3} |at [\w$.<>]+ ?\(|File \".*\", line \d|Traceback \(|Caused by: "
    r"|[\w.]{1,200}(Error|Exception): |[\[{]\s*\""
)
_SHORTEST_LOG = 3
_SIGNATURE_LINES = 8
_SIGNATURE_WORDS = 10
_BREAK = re.compile(r"(?<=[.!?;])\s+|\n|,? (?:and also|and|also|plus|as well as|oraz|a także) ", re.I)
_CLAUSE_WORDS = 3
_CLAUSES = 4


def gist(text: str) -> str:
    lines = _before_signature(_own_lines(text))
    said = "\n".join(line for line in lines if line)
    greeting = _GREETING.match(said)
    # A greeting alone is all that there is to go by.
    return _INLINE_SIGN_OFF.sub("", said[greeting.end() if greeting else 0 :]) or said


def words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text.casefold())


def clauses(text: str) -> list[str]:
    """The parts that could each be a request; in a long text, runs of them."""
    parts = [part for part in _BREAK.split(text) if len(part.split()) >= _CLAUSE_WORDS]
    size = -(-len(parts) // _CLAUSES) or 1
    return [" ".join(parts[at : at + size]) for at in range(0, len(parts), size)]


def _own_lines(text: str) -> list[str]:
    first, *rest = re.sub(r"```.*?```", "\n", text, flags=re.S).strip().splitlines() or [""]
    lines = [first, *takewhile(lambda line: not _QUOTED_MAIL.match(line.strip()), rest)]
    lines = [line for line in lines if not line.lstrip().startswith(">")]
    if sum(bool(_LOG_LINE.match(line.strip())) for line in lines) >= _SHORTEST_LOG:
        lines = [line for line in lines if not (_LOG_LINE.match(line.strip()) or line[:1].isspace())]
    return [" ".join(line.split()) for line in lines if line.strip()]


def _before_signature(lines: list[str]) -> list[str]:
    for at in range(max(1, len(lines) - _SIGNATURE_LINES), len(lines)):
        before, tail = lines[at - 1], lines[at:]
        if not _GREETING.fullmatch(before) and (_signs_off(*tail[:2]) or _is_a_card(before, tail)):
            return lines[:at]
    return lines


def _signs_off(line: str, after: str = "") -> bool:
    """A "Thanks!" with a request after it is no sign-off, so what follows one must look like a signature."""
    goes_on = len(after.split()) > _SIGNATURE_WORDS or after.endswith("?")
    return bool(_SIGN_OFF.match(line)) and not (goes_on or (_THANKS.fullmatch(line) and _is_prose(after)))


def _is_a_card(before: str, lines: list[str]) -> bool:
    """A name, titles and a way to reach them, as a mail program adds them with no farewell."""
    if before.endswith(":") or not _FULL_NAME.fullmatch(lines[0]):
        return False
    return any(map(_CONTACT.search, lines)) and not any(map(_is_prose, lines))


def _is_prose(line: str) -> bool:
    """Names and titles are mostly in capitals."""
    initials = [word[0] for word in line.split() if word.strip(",.!?").isalpha()]
    return len(initials) > 1 and 2 * sum(map(str.islower, initials)) > len(initials)
