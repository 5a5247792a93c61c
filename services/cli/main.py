"""The `fleetbus` command. Only the module of the command that is run gets imported, so it starts quickly."""

import atexit
import gc
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

# Each command's module in commands/, and what it does.
COMMANDS = {
    "up": ("running", "Run the whole fleet, supervised."),
    "worker": ("running", "Run only these workers. Run it again for another replica."),
    "demo": ("demo", "Tour the main job on a throwaway example fleet."),
    "example": ("charter", "Print an example charter, or write it with its profiles into a folder."),
    "check": ("charter", "Validate a charter, with no running fleet."),
    "apply": ("charter", "Publish a charter to the fleet."),
    "route": ("route", "Say who owns a request, and why, with no running fleet."),
    "ask": ("ask", "Send one message and print its answer."),
    "chat": ("chat", "Talk with an agent, a group or the front desk."),
    "profile": ("profile", "List, show, create, clone and import agents' profiles."),
    "memory": ("memory", "See what agents remember, and make them forget."),
    "cron": ("cron", "Schedule checks and routines, and manage them."),
    "pairing": ("pairing", "Let in, or shut out, people who ask in chat."),
    "init": ("init", "Set up a fleet, and test each answer as it is given."),
    "doctor": ("doctor", "Test every connection, and name each fix."),
    "deploy": ("deploy", "Write the per-department deployment files for a charter."),
    "dashboard": ("dashboard", "Print a one-time link that signs in to the dashboard."),
    "status": ("status", "Show which workers are online, and their backlogs."),
    "handoff": ("handoff", "List, open and work the handoffs."),
    "trail": ("history", "Draw the trail of a handoff, ticket or message."),
    "events": ("history", "Print the log."),
    "replay": ("history", "Check the views against the log, or rebuild them from it."),
    "archive": ("archive", "See, check and fill the archive, and say when history moves there."),
    "backup": ("backup", "Copy the whole fleet to a folder, while it runs or not."),
    "restore": ("backup", "Put a backup into an empty Redis."),
    "erase": ("erase", "Take a message's or a person's text out of the whole record."),
    "dlq": ("dlq", "Look at the dead letters, and retry or drop them."),
    "token": ("token", "Create, list and revoke tokens for the HTTP API."),
}


def main() -> None:
    _start_quickly()
    app = typer.Typer(
        help="An agent for each department, joined by an event log that loses nothing.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_options)
    for name, (module, summary) in COMMANDS.items():
        if sys.argv[1:2] != [name]:
            app.command(name, help=summary, short_help=summary)(lambda: None)
        elif isinstance(
            target := getattr(import_module(f"services.cli.commands.{module}"), name), typer.Typer
        ):
            app.add_typer(target, name=name, help=summary, no_args_is_help=True)
        else:
            app.command(name, help=summary)(target)
    gc.freeze()
    gc.enable()
    app(prog_name="fleetbus")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print("fleetbus", version("fleetbus"))
        raise typer.Exit


def _options(
    _: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    """Those that come before a command's name."""


def _start_quickly() -> None:
    # Importing makes many objects that live to the end, and searching them for garbage is a fifth of a run.
    gc.disable()
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # pydantic would search every installed package for plug-ins, and numpy would start a thread a core.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
