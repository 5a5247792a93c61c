import asyncio
import os
import re
import signal
from pathlib import Path

from tests.support.agents import bug_story, staffed_charter
from tests.support.processes import Sandbox, wait_for


def story(office, server, model):
    charter = staffed_charter(
        model, {"support": {}, "tech": {}}, office.charter(office.account(profile="support"))
    )

    def hears(words, room=None, **where):
        return wait_for(lambda: office.holding(words, room, **where), explain=lambda: up.log)[0]

    with Sandbox(charter, **office.environment) as sandbox:
        up = sandbox.up().until(server.listeners)
        for name, pid in up.children().items():
            if (environment := Path(f"/proc/{pid}/environ")).exists() and name != "redis":
                assert (b"token-of" in environment.read_bytes()) == (name == "edge")

        office.dm(office.eve, "hello")
        sandbox.text("pairing", "approve", re.search(r"approve (\w{8})", hears("pairing approve").text)[1])
        (paired,) = sandbox.json("pairing", "list")
        hears("You are in")

        # The edge dies when the server has taken a post and the fleet does not know.
        server.fail("post", "lost")
        server.fail("post", "429", after_s=1)
        server.drop_sockets()
        asked = office.mention(office.eve, "Export crashes")
        wait_for(lambda: len(server.posted()) > 2)
        up.kill_child("edge")
        notice = hears("H-1 from Support", office.tech)

        # The approval is given while nothing listens.
        os.kill(up.children()["edge"], signal.SIGSTOP)
        office.mention(office.peter, "!approve H-1", office.tech, thread=notice.id)
        up.kill_child("edge")
        hears("approved by Peter", thread=notice.id)
        hears("it is fixed in 4.2", thread=asked)
        hears("H-1 was closed", thread=asked)

        said = [(post.room, post.thread, post.text) for post in server.posted()]
        assert len(said) == len(set(said)), said
        assert len(sandbox.json("handoff", "list")["handoffs"]) == 1
        assert sandbox.json("pairing", "revoke", paired["id"])["status"] == "revoked"
        assert "not paired" in sandbox.error("pairing", "revoke", paired["id"])
        sandbox.text("replay", "--verify")
        assert "token-of" not in up.log


async def test_the_whole_story_through_faults_and_kill_9(office, server, model):
    model.script = bug_story
    await asyncio.to_thread(story, office, server, model)
