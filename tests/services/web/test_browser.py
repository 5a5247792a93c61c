"""The dashboard in real Chromium."""

import json
import shutil

import pytest
from playwright.async_api import async_playwright, expect

from services.desk import sign_in
from tests.support.fleet import FOR_TECH

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
MARKUP = "<img src=x onerror=alert(1)>"

pytestmark = pytest.mark.skipif(
    not CHROMIUM, reason="No Chromium is on PATH. On Debian: apt install chromium"
)
expect.set_options(timeout=15_000)


@pytest.fixture
async def visit():
    """Signs a person in, in a browser of their own. Any error in a console fails the test."""
    errors = []
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM)

        async def signed_in(fleet, person, **options):
            page = await (await browser.new_context(base_url=fleet.url, **options)).new_page()
            page.on("console", lambda line: line.type == "error" and errors.append(line.text))
            page.on("pageerror", errors.append)
            await page.goto(await sign_in.link(fleet.bus, person, fleet.url))
            await page.get_by_role("button", name="Sign in").click()
            await expect(page.get_by_role("heading", name="Org chart")).to_be_visible()
            return page

        yield signed_in
        await browser.close()
    assert errors == []


async def test_a_request_is_made_approved_and_replayed(fleet, visit):
    sam, peter = await visit(fleet, "sam"), await visit(fleet, "peter")
    await peter.get_by_role("link", name="Inbox").click()
    await expect(peter.get_by_text("Nothing waits for you")).to_be_visible()

    await sam.get_by_role("link", name="New request").click()
    await sam.get_by_role("textbox", name="Message").fill(FOR_TECH)
    await sam.keyboard.press("Enter")
    await expect(sam.get_by_role("log")).to_contain_text("H-1")

    card = peter.locator("#H-1")
    await expect(card).to_contain_text("Say how to reproduce it.")
    await card.get_by_role("textbox").fill(MARKUP)
    await fleet.operator.open("tech", "Another")
    await expect(peter.locator("#H-2")).to_be_visible()
    await expect(card.get_by_role("textbox")).to_be_focused()
    await card.get_by_role("button", name="Approve").click()
    await expect(card.get_by_role("button", name="Complete")).to_be_visible()
    await expect(card.get_by_role("textbox")).to_be_empty()
    await expect(sam.get_by_role("log")).to_contain_text("approved by Peter")

    await sam.get_by_role("link", name="Open H-1").last.click()
    await sam.get_by_role("link", name="Replay").click()
    standing = sam.locator(".standing .now")
    await expect(standing).to_contain_text("Peter")
    await expect(standing).to_contain_text("Ready")
    await expect(sam.locator(".steps").get_by_text(MARKUP).filter(visible=True).first).to_be_visible()
    await sam.locator(".steps").get_by_text("H-1 opened").click()
    await expect(standing).to_contain_text("Needs approval")
    await sam.get_by_role("slider").press("Home")
    await expect(standing).not_to_contain_text("H-1")
    async with sam.expect_download() as export:
        await sam.get_by_role("link", name="Export JSON").click()
    events = json.loads((await (await export.value).path()).read_text())["events"]
    assert "handoff.approved" in [event["type"] for event in events]


async def test_a_reply_streams_and_every_page_fits_a_phone(staffed, model, visit):
    model.script = lambda _: f"**Bold** {MARKUP} ![x](/x.png)\n\n| a |\n|--:|\n| 1 |"
    fleet = await staffed()
    await fleet.operator.open("office", "W" * 200)
    page = await visit(fleet, "marta", viewport={"width": 375, "height": 700})
    await page.goto("/chat?to=support")
    await expect(page.locator("main[data-connected]")).to_be_attached()

    model.flowing.clear()
    await page.get_by_role("textbox", name="Message").fill("Hello")
    await page.get_by_role("button", name="Send").click()
    await expect(page.locator("#draft")).to_contain_text("**Bold**")
    model.flowing.set()

    await expect(page.locator(".line.agent strong")).to_have_text("Bold")
    await expect(page.locator(".line.agent")).to_contain_text(MARKUP)
    await expect(page.locator("#draft")).to_be_hidden()
    paths = await page.locator(".side nav a").evaluate_all("links => links.map(link => link.pathname)")
    for path in [*paths, "/agents/support", "/handoffs/H-1", "/trails/H-1"]:
        assert (await page.goto(path)).ok
        assert await page.evaluate("document.documentElement.scrollWidth") <= 375, path


async def test_a_form_sent_again_after_a_lost_answer_is_done_once(staffed, visit):
    async def lose_the_answer(route):
        await route.fulfill(response=await route.fetch(), body="")

    fleet = await staffed()
    page = await visit(fleet, "nina")
    await page.goto("/agents/support")
    await page.route("/api/jobs", lose_the_answer, times=1)
    await page.get_by_role("button", name="New routine").click()
    await page.get_by_label("When").fill("every 1h")
    await page.get_by_label("What to do").fill("Look.")

    await page.get_by_role("button", name="Schedule").click()
    await expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    await page.get_by_role("button", name="Schedule").click()

    await expect(page.locator("#toast")).to_contain_text("is now scheduled")
    assert len(await fleet.events("job.created")) == 1
