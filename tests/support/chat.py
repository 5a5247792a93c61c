"""A company in a chat: a stand-in server with its people and rooms, and the charter that goes with it."""

import yaml

from tests.standins.rocketchat import RocketChatServer
from tests.standins.slack import SlackServer
from tests.support.fleet import CHARTER
from tests.support.waiting import until

SERVERS = {"rocketchat": RocketChatServer, "slack": SlackServer}


class Office:
    """Each person of the test charter is an attribute, and so is `eve`, who is not in it."""

    def __init__(self, server):
        self.server, self.environment = server, {}
        self._people = list(yaml.safe_load(CHARTER)["people"])
        everyone = [server.add_user(name) for name in (*self._people, "eve")]
        vars(self).update(zip((*self._people, "eve"), everyone, strict=True))
        self.general = server.add_room("general", *everyone)
        self.tech = server.add_room("tech", *everyone)

    def account(self, bot=None, **keys):
        """An entry under `platforms`. Its tokens join `environment`."""
        opens, bot = self.server.account(bot), bot or self.server.bot
        self.environment[f"TOKEN_{bot}"] = opens.get("token") or opens["bot_token"]
        entry = {"url": opens["url"], "token_env": f"TOKEN_{bot}"} | keys
        if "user_id" in opens:
            return entry | {"user_id": opens["user_id"]}
        self.environment[f"APP_{bot}"] = opens["app_token"]
        return entry | {"app_token_env": f"APP_{bot}"}

    def charter(self, accounts=None, **platforms):
        data, platform = yaml.safe_load(CHARTER), self.server.name
        for name, person in data["people"].items():
            person[platform] = name
        data["people"]["peter"] |= {"name": "Peter Novak", "youtrack": "p.novak"}
        data["departments"]["tech"]["channel"] = f"{platform}:#tech"
        data["platforms"] = {platform: accounts or self.account()} | platforms
        return yaml.safe_dump(data, sort_keys=False)

    def mention(self, user, text, room=None, bot=None, **options):
        """In #general, unless another room is given."""
        return self.server.say(room or self.general, user, f"{self.server.mention(bot)} {text}", **options)

    def dm(self, user, text, **options):
        return self.server.say(self.server.dm(user), user, text, **options)

    def texts(self, room=None, **where):
        return [post.text for post in self.server.posted(room, **where)]

    def holding(self, words, room=None, **where):
        return [post for post in self.server.posted(room, **where) if words in post.text]

    async def hears(self, words, room=None, **where):
        """Waits for a post of the bot's that holds these words."""
        try:
            return (await until(lambda: self.holding(words, room, **where), seconds=20))[0]
        except AssertionError:
            raise AssertionError(f"No {words!r} in {self.texts(room, **where)}") from None
