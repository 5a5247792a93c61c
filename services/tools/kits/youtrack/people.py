"""Finds the one person whom a name means, among YouTrack's users and the charter's people."""

import re
import unicodedata
from collections.abc import Iterable

from schemas.errors import FleetError, suggestion
from services.tools.kits.youtrack.tickets import User
from services.tools.tool import Context


class Directory:
    def __init__(self, context: Context, users: Iterable[User]) -> None:
        self._words = {user: _words(user.name) for user in users}
        self._me: list[User] = []
        for key, person in context.charter.people.items():
            name, login = person.name or key, (person.youtrack or "").removeprefix("@")
            # With no login in the charter, a person is whoever has that name in YouTrack.
            same = self._with_login(login) if login else self._with_words(name)
            same = same or [User(login, name)]
            for user in same:
                self._words[user] = self._words.get(user, set()) | _words(f"{name} {key}")
            if key == context.person:
                self._me = same

    def matching(self, name: str) -> list[User]:
        if name.lower() == "me":
            return self._me
        if login := re.search(r"(?:^|\()@([^\s)]+)", name):
            return self._with_login(login[1])
        # A login that is also a first name does not settle which Peter is meant.
        return list(dict.fromkeys([*self._with_login(name), *self._with_words(name)]))

    def one(self, name: str) -> User:
        found = self.matching(name) if _words(name) else []
        if not found:
            advice = suggestion(name, (user.name for user in self._words))
            raise FleetError(f"Nobody in YouTrack or the charter is known as '{name[:80]}'. {advice}")
        if len(found) > 1:
            choices = " or ".join(map(str, found[:20]))
            raise FleetError(f"'{name[:80]}' could be {choices}. Ask which one, and then give the @login.")
        if not found[0].login:
            raise FleetError(f"{found[0]} has no YouTrack login in the charter, and no user has that name.")
        return found[0]

    def _with_login(self, login: str) -> list[User]:
        return [user for user in self._words if user.login and user.login.lower() == login.lower()]

    def _with_words(self, name: str) -> list[User]:
        wanted = _words(name)
        return [user for user, words in self._words.items() if wanted <= words]


def _words(name: str) -> set[str]:
    letters = unicodedata.normalize("NFKD", name.casefold().replace("ł", "l").replace("ø", "o"))
    return set(re.findall(r"\w+", "".join(each for each in letters if not unicodedata.combining(each))))
