import re


async def test_the_dashboards_link_comes_in_a_dm_and_is_not_in_the_log(start, office, server):
    fleet = await start()
    office.mention(office.nina, "!dashboard")

    secret = re.search(r"/sign-in#(\w+)", (await office.hears("signs you in", server.dm(office.nina))).text)[
        1
    ]

    assert not office.holding(secret, office.general) and secret not in str(await fleet.events())
    assert (await fleet.with_token(None).post("/sign-in", {"secret": secret})).status == 200
