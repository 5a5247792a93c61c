"""What a deployment runs first: it applies the charter, and lets Prometheus's token in."""

from schemas.charter import OPERATOR
from schemas.charter_file import load_charter
from schemas.events.operations import TokenCreated
from services.cli.running.logs import log_to_stderr
from services.cli.running.publishing import publish_charter
from services.cli.site import Site
from services.cli.terminal import command, say
from services.desk.caller import Caller, iso, new_trail
from services.views.tokens import TOKENS

TOKEN_ID = "prometheus"
"""Always the same, so a new token takes the place of the last."""
DIGEST_VARIABLE = "METRICS_TOKEN_DIGEST"


@command
async def _apply() -> None:
    log_to_stderr("fleetbus-apply")
    site = Site.load()
    charter = load_charter(site.settings.fleet)
    await site.wait_for_redis()
    async with site.bus() as bus:
        await publish_charter(bus, charter)
        await _let_in(await Caller.of(bus, OPERATOR), site.environment[DIGEST_VARIABLE])
    say(f"Charter {charter.version} is in force.")


async def _let_in(operator: Caller, digest: str) -> None:
    bus, trail = operator.bus, new_trail()
    known = await bus.get(TOKENS, TOKEN_ID)
    if not known or known.digest != digest:
        token = TokenCreated(token=TOKEN_ID, digest=digest, kind="metrics", created=iso(await bus.now()))
        await bus.publish(operator.event(token, trail), once=f"token:{trail}")


if __name__ == "__main__":
    _apply()
