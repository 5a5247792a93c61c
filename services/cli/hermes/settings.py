"""Hermes's model and scheduled jobs, as keys of a profile in the charter."""

import re
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import BaseModel, BeforeValidator

from schemas import limits
from schemas.charter_file import is_web_address
from schemas.errors import FleetError
from schemas.schedules import recurring
from schemas.sections import Section
from services.cli.hermes.source import Source

_PROVIDERS = {
    "anthropic": "anthropic",
    "claude": "anthropic",
    "openai": "openai",
    "openai-api": "openai",
    "gemini": "google",
    "google": "google",
    "openrouter": "openrouter",
}
_HOSTS = {
    "api.anthropic.com": "anthropic",
    "api.openai.com": "openai",
    "generativelanguage.googleapis.com": "google",
    "openrouter.ai": "openrouter",
}
_NOT_TAKEN = {
    "mcp_servers": "MCP servers. Add them under 'tools' in the charter.",
    "plugins": "Plugins, which run only in Hermes.",
    "fallback_model": "The fallback model. Name it as the profile's 'fallback'.",
    "fallback_providers": "The fallback models. Name one as the profile's 'fallback'.",
}
_name_alone = BeforeValidator(lambda value: {"default": value} if isinstance(value, str) else value)


class _Model(Section, frozen=True, extra="ignore"):
    default: str = ""
    provider: str = ""
    base_url: str = ""
    api_key: str = ""
    api_mode: str = ""
    context_length: int | None = None


class _Config(Section, frozen=True, extra="ignore"):
    model: Annotated[_Model, _name_alone] = _Model()
    timezone: str = ""


class _Schedule(Section, frozen=True, extra="ignore"):
    kind: str
    expr: str = ""
    minutes: int = 0


class _Job(Section, frozen=True, extra="ignore"):
    name: str = ""
    prompt: str = ""
    schedule: _Schedule
    skills: tuple[str, ...] = ()
    repeat: dict[str, int | None] | None = None
    enabled: bool = True
    script: str = ""
    context_from: Any = None
    deliver: Any = "local"
    model: str = ""


class _Jobs(BaseModel):
    jobs: list[_Job] = []


def settings(source: Source, profile: str) -> dict[str, Any]:
    config = source.checked("config.yaml", _Config, source.config)
    source.left += [sentence for key, sentence in _NOT_TAKEN.items() if source.config.get(key)]
    timezone = source.variables.get("HERMES_TIMEZONE") or config.timezone
    entry = _endpoint(source, config.model, profile) | {"routines": _routines(source, timezone)}
    return {key: value for key, value in entry.items() if value}


def _endpoint(source: Source, model: _Model, profile: str) -> dict[str, Any]:
    url, name = model.base_url, model.default
    is_plain = is_web_address(url) and not re.search("[@?]", url) and source.safe(url, "base_url") == url
    hosted = _HOSTS.get(urlsplit(url).hostname or "") if is_plain else None
    provider = hosted if url else _PROVIDERS.get(model.provider.lower())
    size = {"context_tokens": model.context_length}
    if name and provider:
        bare = name if provider == "openrouter" else name.removeprefix(f"{provider}/")
        return {"model": f"{provider}:{bare}"} | size
    if name and is_plain:
        is_anthropic = "anthropic" in (
            model.api_mode.partition("_")[0],
            _PROVIDERS.get(model.provider.lower()),
        )
        variable = re.sub("[^A-Z0-9]", "_", f"HERMES_{profile.upper()}_KEY")
        needs_key = model.api_key or model.provider.lower() not in ("custom", "ollama")
        server = {"base_url": url, "api": is_anthropic and "anthropic", "api_key_env": needs_key and variable}
        return {"model": name} | server | size
    why = "its base_url is no plain address" if url else "it names no provider that is known here"
    source.left.append(f"The model: {why if name else 'none is set'}. Give the profile a 'model'.")
    return {}


def _routines(source: Source, timezone: str) -> dict[str, Any]:
    path, routines = "cron/jobs.json", dict[str, Any]()
    content = source.text(path).encode() if (source.folder / path).exists() else b"{}"
    for number, job in enumerate(source.checked(path, _Jobs, content).jobs, 1):
        name = re.sub(r"\W+", "-", source.safe(job.name, path).lower())[:50].strip("-") or "job"
        name = f"{name}-{number}" if name in routines else name
        try:
            routines[name] = _routine(job, source.safe(job.prompt, f"the job '{name}'"), timezone)
        except FleetError as why:
            source.left.append(f"The job '{name}': {why}")
            continue
        if job.deliver != "local" or job.model:
            source.left.append(f"Any model or recipient of the job '{name}'. It uses the profile's.")
    if routines and not timezone:
        source.left.append("The time zone of Hermes's machine. Its jobs follow the charter's.")
    return routines


def _routine(job: _Job, prompt: str, timezone: str) -> dict[str, str]:
    prompt = "\n".join([*(f"Load the skill {name.lower()}." for name in job.skills), prompt]).strip()
    refusals = {
        "it is paused.": not job.enabled,
        "it runs a script, and agents here have no shell.": job.script,
        "it reads the output of other jobs.": job.context_from,
        "it does not repeat for ever. Schedule it with: fleetbus cron add": (
            job.schedule.kind not in ("cron", "interval") or (job.repeat or {}).get("times")
        ),
        "its prompt is empty or too long.": not 0 < len(prompt) <= limits.TEXT_CHARS,
    }
    if why := next((why for why, applies in refusals.items() if applies), None):
        raise FleetError(why)
    schedule = job.schedule.expr if job.schedule.kind == "cron" else f"every {job.schedule.minutes}m"
    recurring(schedule, timezone or "UTC")
    return {"schedule": schedule, "prompt": prompt} | ({"timezone": timezone} if timezone else {})
