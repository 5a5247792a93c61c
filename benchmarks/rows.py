"""The rows of the table, from the JSON that each benchmark prints."""

from benchmarks.fleet import TARGETS as FLEET_TARGETS
from benchmarks.table import Row
from benchmarks.tools import TARGETS as TOOL_TARGETS


def relay(figures):
    for mode, target in (("always", 4), ("everysec", 2)):
        ours, theirs = figures[mode]["fleetbus"], figures[mode]["faststream_batch"]
        yield Row(
            f"events relayed, appendfsync {mode}", ours, "/s", "FastStream", theirs, times_better=target
        )


def routing(figures):
    ours, theirs = (figures[router]["15,000 examples"] for router in ("fleetbus", "semantic_router"))
    peer = "semantic-router", theirs["p50_ms"]
    yield Row("routing at 15,000 examples, p50", ours["p50_ms"], "ms", *peer, times_better=5, under=3)
    yield Row("learning one example, p50", ours["learn_p50_ms"], "ms", under=10)
    yield Row("peak memory", ours["peak_rss_mb"], "MB", under=250)


def fleet(figures):
    for work, key, unit in (
        ("message → handoff, p50", "handoff_p50_ms", "ms"),
        ("  p99", "handoff_p99_ms", "ms"),
        ("fleetbus --help", "help_s", "s"),
        ("fleetbus up, until healthy", "up_s", "s"),
        ("idle memory (RSS)", "idle_rss_mb", "MB"),
    ):
        yield Row(work, figures[key], unit, under=FLEET_TARGETS.get(key))


def agents(figures):
    reply = figures["reply_ms"]
    yield from _spread("message → reply", reply, under=10)
    for work, key in (
        ("  p50 at 500 messages", "reply_ms_at_500_messages"),
        ("  p50 among 1,300 conversations", "reply_ms_among_1300_conversations"),
    ):
        yield Row(work, figures[key]["p50"], "ms", "when new", reply["p50"])
    yield Row("turns in 100 conversations", figures["turns_a_second"], "/s", at_least=300)
    yield Row(
        "agent worker after 1,000 turns at once", figures["agent_mb_after_1000_at_once"], "MB", under=400
    )
    yield from _spread("approval → model request", figures["approval_to_model_request_ms"], under=15)
    yield Row("added to a group response, p50", figures["added_ms_a_group_response"]["p50"], "ms", under=25)
    yield Row(
        "added to three delegations, p50", figures["added_ms_for_three_delegations"]["p50"], "ms", under=75
    )
    rates = figures["turns_a_second_by_replicas"]
    for count, target in (("2", 1.8), ("4", 3.6)):
        yield Row(
            f"turns with {count} replicas", rates[count], "/s", "with one", rates["1"], times_better=target
        )
    quiet, loud = figures["other_department_p50_ms_quiet_and_in_a_flood"]
    yield Row("a turn beside another department's flood", loud, "ms", "in quiet", quiet, within=1.2)
    yield from _spread("job due → started, among 100,000", figures["due_to_run_started_ms"], under=100)


def chat(figures):
    for platform, each in figures.items():
        yield from _spread(f"{platform}: mention → reply", each["mention_to_reply_ms"], under=15)
        yield Row(
            "  p50 while catching up on 200 rooms", each["while_catching_up_on_200_rooms_ms"]["p50"], "ms"
        )
        for work, key in (("chatter", "unaddressed"), ("chatter in threads", "unaddressed_in_threads")):
            yield Row(f"{platform}: {work} dropped", each[key]["a_second"], "/s", at_least=5000)


def tools(figures):
    for work, key, unit in (
        ("added to a tool call", "call_adds_ms", "ms"),
        ("added to a YouTrack read", "read_adds_ms", "ms"),
        ("added to a YouTrack change", "change_adds_ms", "ms"),
        ("status of 5,000 tickets", "status_s", "s"),
        ("search of 10,000 pages, p50", "search_p50_ms", "ms"),
        ("  p99", "search_p99_ms", "ms"),
    ):
        yield Row(work, figures[key], unit, under=TOOL_TARGETS[key])


def dashboard(figures):
    for path, (short, long) in figures["pages_ms"].items():
        yield Row(f"{path} at 1,000,000 events", long, "ms", "at 10,000", short, within=1.5, under=50)
    yield Row("event → one open page", figures["event_ms"], "ms", under=100)
    yield Row("event → 200 open pages", figures["event_ms_200_pages"], "ms", under=100)


def history(figures):
    among = f"{figures['events']:,} events"
    yield Row(f"replay of {among}", figures["replay"]["events_per_s"], "/s", at_least=50_000)
    yield Row("  peak memory", figures["replay"]["peak_mb"], "MB")
    yield Row(f"an archived trail among {among}, p50", figures["trail_ms"]["p50"], "ms", under=50)
    yield Row("  from another machine", figures["trail_ms_elsewhere"]["p50"], "ms", under=50)


def _spread(work, times, under):
    yield Row(f"{work}, p50", times["p50"], "ms", under=under)
    yield Row("  p99", times["p99"], "ms")
