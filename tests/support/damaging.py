from bus import rewriting


async def damage(fleet, event, how):
    await rewriting.rewrite_log(
        fleet.bus, lambda each: each._replace(json=how(each.json)) if each.id == event.id else each
    )
