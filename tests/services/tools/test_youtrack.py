import re
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from redis import exceptions

from bus.core import Bus
from schemas.charter_file import CharterError, load_charter
from schemas.toolkits import Toolkits
from services.tools.kits.youtrack import reports, rest
from tests.standins.model import Calls
from tests.standins.youtrack import FIELDS
from tests.support.agents import call, reply_to, result_of
from tests.support.processes import Sandbox
from tests.support.waiting import until


def manager(request):
    """Makes the calls that the three requests need, and passes the last result on."""
    if request.last_role == "user":
        if "Where are we" in request.last:
            return Calls(("youtrack_status", {}))
        if "by person" in request.last:
            return Calls(("youtrack_search", {"group_by": "assignee"}))
        return Calls(("knowledge_search", {"query": "order coffee"}))
    if request.calls[-1][0] == "knowledge_search":
        project = re.search(r"project (\w+)", request.last)[1]
        return Calls(
            ("youtrack_create", {"summary": "Order coffee", "assignee": "Peter", "project": project})
        )
    return request.last


async def answer(fleet, text):
    nina = await fleet.as_person("nina")
    reply = await reply_to(nina, await nina.say(text, to="support"))
    assert not await fleet.events("approval.needed", "handoff.opened")
    return reply


async def test_where_are_we_on_the_project(equipped, youtrack, model):
    model.script = manager
    for number in range(6):
        youtrack.issue("WEB", f"Page {number}", State="In Progress", Assignee="p.novak")
    youtrack.issue("WEB", "Invoice export", Assignee="s.lee", due="2020-01-31")
    youtrack.issue("WEB", "Old idea", idle_days=20)
    youtrack.issue("WEB", "Done late", State="Fixed", due="2020-01-01", idle_days=90)

    reply = await answer(await equipped(), "Where are we on the project?")

    assert "8 open, 1 resolved" in reply and "Open, by state: In Progress 6, Open 2" in reply
    assert "Overloaded: P. Novak (@p.novak) 6\n" in reply
    assert f"Overdue: 1\n- [WEB-7]({youtrack.url}/issue/WEB-7) Invoice export" in reply
    assert "days): 1\n- [WEB-8]" in reply and "Unassigned: 1\n- [WEB-8]" in reply


@pytest.mark.parametrize("most_rows", [500, 100])
async def test_every_open_ticket_by_person_past_500(equipped, youtrack, model, most_rows):
    model.script, youtrack.most_rows = manager, most_rows
    for number in range(700):
        owner = {"Assignee": ["p.novak", "s.lee"][number % 2]} if number < 600 else {}
        youtrack.issue("WEB", f"Something to do, number {number}", **owner)
    youtrack.issue("WEB", "Finished", State="Fixed")

    reply = await answer(await equipped(), "Summarize open tickets by person.")

    linked = re.findall(rf"\[(WEB-\d+)\]\({youtrack.url}/issue/\1\)", reply)
    assert sorted(linked) == sorted(f"WEB-{number}" for number in range(1, 701))
    assert "(@p.novak): 300" in reply and "Unassigned: 100" in reply and "Cut off" not in reply


async def test_a_ticket_for_peter_takes_its_project_from_knowledge(equipped, youtrack, model, pages):
    model.script = manager
    (pages / "office.md").write_text("# Office\nSupplies for the kitchen are ordered in project OPS.")
    fleet = await equipped(defaults={"OPS": {"Type": "purchase"}})

    reply = await answer(fleet, "Open a ticket for Peter to order coffee.")

    assert f"Created [OPS-1]({youtrack.url}/issue/OPS-1) Order coffee" in reply
    assert (youtrack.value("OPS-1", "Assignee"), youtrack.value("OPS-1", "Type")) == ("p.novak", "Purchase")
    assert "for Nina" in youtrack.issues["OPS-1"]["description"]


async def test_two_peters_are_both_named_and_nothing_is_made(equipped, youtrack):
    for number in range(50):
        youtrack.user(f"user{number}", f"Tester {number}")
    youtrack.user("peter", "Peter Zeman")
    youtrack.project("WEB", "Website")
    sam = await (await equipped()).as_person("sam")

    said = await result_of(sam, "youtrack_create", summary="Coffee", assignee="Peter")
    assert "(@p.novak)" in said and "Peter Zeman (@peter)" in said and not youtrack.issues

    names = {"@peter": "peter", "peter novak": "p.novak", "me": "s.lee", "Kovar": "olga.k", "olga": "olga.k"}
    for number, (name, login) in enumerate(names.items(), 1):
        await result_of(sam, "youtrack_create", summary="Coffee", assignee=name)
        assert youtrack.value(f"WEB-{number}", "Assignee") == login
    assert (await result_of(sam, "youtrack_people", name="zeman")) == "Peter Zeman (@peter)"


async def test_bad_input_is_explained_and_nothing_is_sent(equipped, youtrack):
    youtrack.issue("WEB", "One")
    operator = (await equipped()).operator
    mistakes = [
        ({"project": "SHOP"}, "Yours: WEB, OPS"),
        ({"state": "Fixd"}, "Did you mean 'Fixed'?"),
        ({"fields": {"Priorty": "Major"}}, "Did you mean 'Priority'?"),
        ({"fields": {"priority": "Huge"}}, "Critical, Major, Normal"),
        ({"assignee": "Zebedee"}, "Nobody in YouTrack"),
        ({"assignee": "Nina"}, "no YouTrack login"),
    ]
    for arguments, advice in mistakes:
        assert advice in await result_of(operator, "youtrack_create", summary="X", **arguments)
        assert advice in await result_of(operator, "youtrack_search", **arguments)
    assert "no valid date" in await result_of(
        operator, "youtrack_update", ticket_id="WEB-1", due="2027-02-30"
    )
    assert "no ticket 'WEB-9'" in await result_of(operator, "youtrack_comment", ticket_id="WEB-9", text="Hi")
    youtrack.down = True
    assert "not answering" in await result_of(operator, "youtrack_create", summary="X")
    youtrack.down, youtrack.token = False, "another"
    assert "refuses the token in YOUTRACK_TOKEN" in await result_of(operator, "youtrack_status")
    assert {method for method, *_ in youtrack.requests} == {"GET"}


async def test_an_address_that_is_not_the_api_is_named(equipped, youtrack):
    operator = (await equipped(url=youtrack.url.removesuffix("/youtrack"))).operator
    assert "is not YouTrack's API" in await result_of(operator, "youtrack_status")


async def test_search_read_update_and_comment(equipped, youtrack):
    more = {"Tags": ("enum[*]", ["a", "b"]), "Points": ("integer", None), "Spent": ("period", None)}
    youtrack.project("WEB", "Website", FIELDS | more)
    youtrack.issue("WEB", "Invoice export", "As CSV", Assignee="s.lee", Priority="Major")
    youtrack.issue("WEB", "Login")
    for number in range(60):
        youtrack.comment("WEB-1", f"Remark {number}.", deleted=number == 58)
    operator = (await equipped()).operator

    change = {
        "state": "fixed",
        "due": "2027-03-01",
        "fields": {"tags": ["A", "b"], "Points": 3, "Spent": "1h"},
    }
    await result_of(operator, "youtrack_update", ticket_id="web-1", **change)
    await result_of(operator, "youtrack_comment", ticket_id="WEB-1", text="Shipped")
    read = await result_of(operator, "youtrack_read", ticket_id="WEB-1")
    for fact in ("(resolved)", "Due Date: 2027-03-01", "Tags: a, b", "Spent: 1h", "Remark 59.", "Shipped"):
        assert fact in read
    assert "Remark 58." not in read and "oldest 40 are left out" in read
    assert youtrack.value("WEB-1", "Points") == 3

    for search in (
        {"text": "Invoice and export"},
        {"state": "Fixed"},
        {"status": "all", "assignee": "Sam"},
        {"status": "all", "fields": {"priority": "major"}},
    ):
        found = await result_of(operator, "youtrack_search", project="website", **search)
        assert "[WEB-1]" in found and "WEB-2" not in found
    await result_of(operator, "youtrack_update", ticket_id="WEB-1", assignee="nobody")
    assert youtrack.value("WEB-1", "Assignee") is None
    assert "Priority: Normal, Major, Critical" in await result_of(operator, "youtrack_projects")


async def test_renamed_fields_and_a_workflow(equipped, youtrack):
    youtrack.project(
        "WEB", "Website", {"Stage": FIELDS["State"], "Owner": FIELDS["Assignee"]}, state_machine=True
    )
    operator = (await equipped(assignee_field=["Assignee", "Owner"])).operator
    await result_of(operator, "youtrack_create", summary="One", assignee="Peter")
    assert "It has: start" in await result_of(operator, "youtrack_update", ticket_id="WEB-1", state="Fixed")
    assert "Stage: In Progress" in await result_of(
        operator, "youtrack_update", ticket_id="WEB-1", state="start"
    )
    assert "by assignee: P. Novak (@p.novak) 1" in await result_of(operator, "youtrack_status")
    assert "WEB has no field 'due date'" in await result_of(
        operator, "youtrack_create", summary="X", due="2027-03-01"
    )


async def test_a_write_whose_answer_is_lost_happens_once(equipped, youtrack, monkeypatch):
    monkeypatch.setattr(rest, "TIMEOUT_S", 1)
    youtrack.indexes_late = True
    operator = (await equipped()).operator
    for number, fault in enumerate(["drop_after", "502_after", "hang_after"], 1):
        youtrack.faults = [fault]
        assert f"Created [WEB-{number}]" in await result_of(operator, "youtrack_create", summary="Same")
    youtrack.faults = ["drop_after", "drop_after", "drop_before"]
    assert "Commented on" in await result_of(operator, "youtrack_comment", ticket_id="WEB-1", text="Hi")
    assert "Updated" in await result_of(operator, "youtrack_update", ticket_id="WEB-1", assignee="Sam")
    assert "not known whether" in await result_of(operator, "youtrack_create", summary="Same")
    assert len(youtrack.issues) == 3 and len(youtrack.issues["WEB-1"]["comments"]) == 1


async def test_a_create_is_still_made_if_redis_goes_away_just_before_it(equipped, youtrack, monkeypatch):
    publish, outages = Bus.publish, [exceptions.ConnectionError()]

    async def lose_the_reply(bus, *outputs, once):
        first = await publish(bus, *outputs, once=once)
        if once.startswith("tool:") and outages:
            raise outages.pop()
        return first

    monkeypatch.setattr(Bus, "publish", lose_the_reply)
    operator = (await equipped()).operator
    assert "Created [WEB-1]" in await result_of(operator, "youtrack_create", summary="Coffee")
    assert not outages and list(youtrack.issues) == ["WEB-1"]


async def test_a_create_happens_once_when_its_worker_is_killed(equipped, youtrack):
    fleet = await equipped()
    await fleet.stop("tools")
    youtrack.faults = ["hang_after"]
    with Sandbox(**fleet.environment) as box:
        worker = box.start("worker", "tools", FLEETBUS_PORT=None)
        sent = await fleet.operator.say(call("youtrack_create", summary="Coffee"), to="support")
        await until(lambda: youtrack.issues, seconds=60)
        worker.kill()
    await fleet.start("tools")
    await until(lambda: fleet.events("tool.finished"), seconds=30)
    assert "Created [WEB-1]" in await reply_to(fleet.operator, sent)
    assert list(youtrack.issues) == ["WEB-1"]


async def test_a_handoff_links_to_its_ticket(equipped, youtrack):
    operator = (await equipped()).operator
    for ticket in ("web-7", "ZD-1234"):
        await result_of(
            operator, "handoff_task", to_department="tech", title="A", context="B", ticket_id=ticket
        )
    assert [each["ticket_url"] for each in await operator.handoffs()] == [None, f"{youtrack.url}/issue/WEB-7"]


@pytest.mark.parametrize(
    ("section", "advice"),
    [
        ("youtrack: {url: 'https://me:pw@example.com', projects: [A]}", "no password"),
        ("youtrack: {url: 'https://example.com'}", "'tools.youtrack.projects' is missing"),
        ("youtrack: {url: 'https://example.com', projects: [A], profiles: {x: [B]}}", "names B"),
        ("youtrak: {}", "Did you mean 'youtrack'?"),
        ("mcp: {docs: {}}", "either a 'command'"),
        ("mcp: {cron: {command: x}}", "none of core"),
    ],
)
def test_a_mistake_under_tools_is_named(tmp_path, section, advice):
    (file := tmp_path / "fleet.yaml").write_text(f"departments: {{a: {{owns: b}}}}\ntools:\n  {section}")
    with pytest.raises(CharterError, match=re.escape(advice)):
        load_charter(file)


@settings(max_examples=15)
@given(st.integers(1, 3000), st.integers(1, 40))
def test_following_the_cuts_gives_each_ticket_once(count, people):
    tickets = [
        SimpleNamespace(
            link=f"<{n}>{'x' * 50}", summary="Work", state="Open", assignees=[f"p{n % people}"], due=None
        )
        for n in range(count)
    ]
    seen, skip = [], "0"
    while skip:
        text = reports.listing(tickets, reports.GROUPINGS["assignee"], int(skip))
        assert f"Matching tickets: {count}." in text and len(text) < 60_000
        seen += re.findall(r"<(\d+)>", text)
        skip = "".join(re.findall(r"skip=(\d+)", text))
    assert sorted(map(int, seen)) == list(range(count))


def test_only_what_a_link_is_made_of_can_be_published():
    youtrack = {
        "url": "https://example.com/",
        "projects": "web",
        "token_env": "MINE",
        "profiles": {"a": "WEB"},
    }
    toolkits = Toolkits(youtrack=youtrack, knowledge={"path": "a"}, mcp={"docs": {"command": "run"}})
    published = toolkits.model_dump(mode="json")
    assert published == {"youtrack": {"url": "https://example.com", "projects": ["WEB"]}}
    assert Toolkits(**published).ticket_url("WEB-1") == "https://example.com/issue/WEB-1"


async def test_a_variable_that_looks_like_a_number_does_not_spoil_youtracks_answers(equipped, youtrack):
    updated = youtrack.issue("WEB", "Invoice export")["updated"]
    database = {"db": {"command": ["./no-such-program"], "env": ["DB_PORT"]}}
    fleet = await equipped(tools={"mcp": database}, environment={"DB_PORT": str(updated)[:4]})
    nina = await fleet.as_person("nina")
    assert "Created [WEB-2]" in await result_of(nina, "youtrack_create", summary="Order coffee")
    assert "2 open" in await result_of(nina, "youtrack_status")
