"""Every command and option that the pages show is one that `fleetbus` has."""

import re
from functools import cache
from importlib import import_module

import pytest
import typer

from services.cli.main import COMMANDS
from services.cli.running.host import WORKERS
from tests.docs.pages import PAGES, blocks, inline, tokens

# The program's name where a command starts, and not as a user, a namespace or a folder.
_CALL = re.compile(r"(?:^(?:\w+=\S* )*|\$\(|[|&] |/bin/|exec \w+ )fleetbus ([^|&>#)\n]*)", re.MULTILINE)


@cache
def command(name):
    target = getattr(import_module(f"services.cli.commands.{COMMANDS[name][0]}"), name)
    if isinstance(target, typer.Typer):
        return typer.main.get_group(target)
    (app := typer.Typer(add_completion=False)).command()(target)
    return typer.main.get_command(app)


def shown(page):
    typed = [line[2:] for text in blocks(page, "console") for line in text.splitlines() if line[:2] == "$ "]
    spans = [each.content for each in inline(page, "code_inline")]
    for text in (*blocks(page, "sh", "bash"), *typed, *spans):
        yield from _CALL.findall(re.sub(r"\"[^\"]*\"|'[^']*'", "TEXT", text.replace("\\\n", " ")))
    yield from tabled(page)


def tabled(page):
    """A table headed `command`, or such as `fleetbus profile …`, leaves those words out of its rows."""
    heading, parsed = "", tokens(page)
    for row, cell, content in zip(parsed, parsed[1:], parsed[2:], strict=False):
        if row.type == "tr_open" and cell.type == "th_open":
            heading = content.content
        elif row.type == "tr_open" and (start := re.fullmatch("command(?:,.*)?|`fleetbus (.+) …`", heading)):
            spans = [each.content for each in content.children if each.type == "code_inline"]
            group = start[1] or (spans and spans[0].split()[0])
            for span in spans:
                if span.startswith("-"):
                    yield f"{spans[0]} {span}"
                elif span.split()[0] in subcommands(group):
                    yield f"{group} {span}"
                elif not span.startswith(("fleetbus ", "/", "!")):
                    yield span


def subcommands(name):
    return getattr(command(name), "commands", {}) if name and name in COMMANDS else {}


def unknown_words(line):
    name, *words = re.sub(r"[\[\]]", " ", line).split() or ["--help"]
    if name not in COMMANDS:
        return [name] if re.match("[a-z-]", name) and name != "--help" else []
    names = re.match(r"[a-z ]*", " ".join(words))[0].split()
    unknown, candidates = [], [command(name), *subcommands(name).values()]
    if name == "worker":
        unknown = [each for each in names if each not in WORKERS]
    elif names and subcommands(name):
        if names[0] not in subcommands(name):
            return names[:1]
        candidates = [subcommands(name)[names[0]]]
    options = {flag for each in candidates for it in each.params for flag in (*it.opts, *it.secondary_opts)}
    flags = [word.partition("=")[0] for word in words if re.match("--?[a-z]", word)]
    return unknown + [flag for flag in flags if flag not in {*options, "--help"}]


@pytest.mark.parametrize("page", PAGES)
def test_the_commands_on_a_page_exist(page):
    assert {line: words for line in shown(page) if (words := unknown_words(line))} == {}


@pytest.mark.parametrize(
    "line", ["upp", "handoff lisp", "handoff list --to", "ask TEXT [--ass P]", "worker webb"]
)
def test_a_wrong_word_is_noticed(line):
    assert len(unknown_words(line)) == 1


def test_the_reference_shows_every_command():
    assert {line.split()[0] for line in shown("docs/cli.md")} >= set(COMMANDS)
