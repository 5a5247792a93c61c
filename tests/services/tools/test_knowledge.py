import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from services.tools.kits.knowledge import articles
from services.tools.kits.knowledge.pages import PASSAGE_CHARS, passages
from services.tools.kits.knowledge.vectors import Vectors
from tests.support.agents import result_of

LEAVE = "# Time off\nEveryone gets 26 days of paid holiday a year.\n\nAsk Zoë first."


async def search(fleet, query, **options):
    return await result_of(fleet.operator, "knowledge_search", query=query, **options)


async def test_pages_are_found_by_words_and_by_meaning_and_named(equipped, pages):
    (pages / "people").mkdir()
    (pages / "people/leave.md").write_text(LEAVE)
    (pages / "servers.txt").write_text("The staging machine is called zx81q.")
    fleet = await equipped()
    assert (await search(fleet, "vacation allowance")).startswith("Source: people/leave.md\n# Time off")
    assert (await search(fleet, 'zx81q" OR (NEAR *')).startswith("Source: servers.txt")
    assert await search(fleet, "photosynthesis") == "Nothing was found."
    assert (await result_of(fleet.operator, "knowledge_read", source="people/leave.md")).endswith(LEAVE)


async def test_only_an_edited_page_is_encoded_again_even_after_a_restart(equipped, pages, monkeypatch):
    encoded, load = [], Vectors._encoder.func
    spy = property(lambda vectors: lambda text: encoded.append(text) or load(vectors)(text))
    monkeypatch.setattr(Vectors, "_encoder", spy)
    for name in ("a", "b", "c"):
        (pages / f"{name}.md").write_text(f"Parking rule {name}: use level one.")
    fleet = await equipped()
    await search(fleet, "parking")
    encoded.clear()

    (pages / "a.md").write_text("Parking rule a: use level two.")
    (pages / "b.md").unlink()
    found = await search(fleet, "parking")
    assert "level two" in found and "b.md" not in found
    await fleet.stop("tools")
    await fleet.start("tools")
    assert await search(fleet, "parking") == found
    assert [text for text in encoded if "level" in text] == ["a\nParking rule a: use level two."]


async def test_nothing_hidden_or_outside_can_be_read(equipped, pages, tmp_path):
    (pages / ".git").mkdir()
    (tmp_path / "outside").mkdir()
    for file in (pages / ".draft.md", pages / ".git/a.md", tmp_path / "outside/a.md", pages / "keys.pem"):
        file.write_text("The salary list")
    (pages / "link.md").symlink_to(tmp_path / "outside/a.md")
    (pages / "folder").symlink_to(tmp_path / "outside")
    fleet = await equipped()
    assert await search(fleet, "salary list") == "Nothing was found."
    for source in (".draft.md", "link.md", "folder/a.md", "../outside/a.md", str(tmp_path / "outside/a.md")):
        assert "no such page" in await result_of(fleet.operator, "knowledge_read", source=source)


async def test_a_page_reads_the_same_however_it_was_saved_or_says_why_not(equipped, pages):
    saved = {
        "bom.md": LEAVE.replace("\n", "\r\n").encode("utf-8-sig"),
        "plain.TXT": LEAVE.encode(),
        "mac.md": unicodedata.normalize("NFD", LEAVE).encode(),
    }
    for name, content in (saved | {"old.md": LEAVE.encode("cp1252"), "big.md": b"a " * 600_000}).items():
        (pages / name).write_bytes(content)
    fleet = await equipped()
    for name in saved:
        assert await result_of(fleet.operator, "knowledge_read", source=name) == f"Source: {name}\n{LEAVE}"
    found = await search(fleet, "holiday")
    assert "old.md is not UTF-8" in found and "big.md is larger than" in found


async def test_a_missing_folder_is_named(equipped):
    assert "The folder knowledge/ cannot be read" in await search(await equipped(), "holiday")


async def test_articles_are_searched_followed_and_kept_through_an_outage(
    equipped, youtrack, pages, monkeypatch
):
    monkeypatch.setattr(articles, "FRESH_S", 0)
    for number in range(1, 60):
        youtrack.article(f"WEB-A-{number}", f"Browser {number}", None)
    youtrack.article("OPS-A-1", "Coffee", "Beans come from the roastery.")
    fleet = await equipped()
    assert f"Source: [OPS-A-1]({youtrack.url}/projects/OPS/articles/OPS-A-1)" in await search(fleet, "beans")
    youtrack.article("OPS-A-1", "Coffee", "Beans come from the market.")
    assert "market" in await search(fleet, "beans")
    youtrack.down = True
    found = await search(fleet, "beans")
    assert "market" in found and "may be missing or out of date" in found
    youtrack.down = False
    del youtrack.articles["OPS-A-1"]
    assert "market" not in await search(fleet, "beans")


@given(st.lists(st.sampled_from(["word ", "\n", "\n\n", "\n# Head\n", "x" * 700, ". "]), max_size=60))
def test_passages_are_short_and_lose_nothing(parts):
    found = passages("".join(parts))
    assert all(0 < len(each) <= PASSAGE_CHARS for each in found)
    assert "".join("".join(found).split()) == "".join("".join(parts).split())
