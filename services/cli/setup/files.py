"""Writes a new fleet's files."""

import tempfile
from pathlib import Path
from secrets import token_hex
from typing import Any

import yaml
from dotenv import set_key

from schemas.charter import Charter
from schemas.charter_file import CharterError, load_charter
from schemas.errors import FleetError
from services.cli.site import Site

_HEADING = (
    "# The charter: who owns what. Check it with `fleetbus check`; a running fleet applies each save.\n"
)


def validated(charter: dict[str, Any]) -> Charter:
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "fleet.yaml")).write_text(_text(charter), encoding="utf-8")
        try:
            return load_charter(file)
        except CharterError as error:
            raise FleetError(f"That would not make a valid charter: {error.mistakes[0][1]}") from None


def home_apart(site: Site) -> dict[str, str]:
    """A new company must not take over the history of a fleet that has used the default home."""
    is_default = not (site.settings.redis_url or site.environment.get("FLEETBUS_HOME"))
    is_taken = is_default and (site.home.folder / "redis").exists()
    return {"FLEETBUS_HOME": f"{site.home.folder}-{token_hex(3)}"} if is_taken else {}


def write(file: Path, charter: dict[str, Any], variables: dict[str, str]) -> None:
    """The charter comes last, so that a fleet is never half there."""
    loaded = validated(charter)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        _write_env(file.with_name(".env"), variables)
        for agent in loaded.agents:
            if not (soul := file.parent / "profiles" / agent / "SOUL.md").exists():
                soul.parent.mkdir(parents=True, exist_ok=True)
                soul.write_text(_soul(loaded, agent), encoding="utf-8")
        file.write_text(_text(charter), encoding="utf-8")
    except OSError as error:
        raise FleetError(f"{error.filename} cannot be written: {error.strerror}.") from None


def _write_env(file: Path, variables: dict[str, str]) -> None:
    if variables:
        file.touch(0o600)
        file.chmod(0o600)
    for name, value in variables.items():
        set_key(file, name, value)


def _text(charter: dict[str, Any]) -> str:
    sections = {key: value for key, value in charter.items() if value}
    return _HEADING + yaml.safe_dump(sections, sort_keys=False, allow_unicode=True)


def _soul(charter: Charter, agent: str) -> str:
    return (
        f"You work in {charter.label(agent)} at {charter.company}, as a colleague whom people like to ask.\n"
        "Be brief and exact, and say so when you do not know.\n"
    )
