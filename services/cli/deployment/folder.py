"""Writes the deployment's folder: its secrets, the fleet's files, and the filled-in templates."""

import hashlib
import json
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from secrets import token_hex

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from schemas.charter import Charter
from schemas.errors import FleetError
from services.cli.deployment.apply import DIGEST_VARIABLE, TOKEN_ID
from services.cli.deployment.fleet_files import fleet_files
from services.cli.deployment.scaler import Scaler
from services.cli.deployment.units import Unit, units_of
from services.cli.home import Home
from services.cli.setup.example import example_charter
from services.cli.site import Site
from services.desk.tokens import digest

SOURCES = example_charter().with_name("deploy")
IMAGES = {"redis": "redis:8.2", "prometheus": "prom/prometheus:v3.5.0", "grafana": "grafana/grafana:12.2.0"}
SECRET_BYTES = 1024 * 1024
"""What a Kubernetes Secret can hold."""

_IGNORE_ALL = b"# Written by `fleetbus deploy`. This folder holds secrets.\n*\n"


@dataclass(frozen=True)
class Deployment:
    units: list[Unit]
    files_fit: bool


def write(site: Site, charter: Charter, folder: Path, name: str, image: str) -> Deployment:
    files = fleet_files(site.settings.fleet, charter, folder)
    _claim(folder)
    kept = Home(Home(folder).private("secrets"))
    environment, password = _environment(site, kept), kept.secret("redis-password", "")
    with_redis = not site.settings.redis_url
    # KEDA runs in a namespace of its own, so it needs the Service's longer name.
    scaler = Scaler.of(f"redis://:{password}@redis.{name}.svc:6379" if with_redis else site.redis_url)
    units, token = units_of(environment, charter), kept.secret("metrics-token", f"fb_{TOKEN_ID}_")
    secrets = {unit.name: unit.variables for unit in units} | {
        "apply": {"FLEETBUS_REDIS_URL": environment["FLEETBUS_REDIS_URL"], DIGEST_VARIABLE: digest(token)},
        "redis": {"REDISCLI_AUTH": password},
        "grafana": {"GF_SECURITY_ADMIN_PASSWORD": kept.secret("grafana-password", "")},
        "keda": scaler.secrets,
    }
    deployment = Deployment(units, _fit_a_secret(files))
    filled = _filled(
        name=name,
        image=image,
        images=IMAGES,
        units=units,
        scaler=scaler,
        with_redis=with_redis,
        secrets=list(secrets),
        files=list(files),
        files_fit=deployment.files_fit,
        files_digest=_short(files),
        token_digest=_short(token),
        run=token_hex(4),
        apply_command=["python", "-P", "-m", "services.cli.deployment.apply"],
    )
    _replace(
        folder,
        filled
        | {f"fleet/{path}": content for path, content in files.items()}
        | {f"secrets/{secret}.env": _env_file(variables) for secret, variables in secrets.items()}
        | {"secrets/prometheus-token": token.encode()},
    )
    return deployment


def _claim(folder: Path) -> None:
    mark = folder / ".gitignore"
    if folder.exists() and any(folder.iterdir()) and not (mark.exists() and mark.read_bytes() == _IGNORE_ALL):
        raise FleetError(f"{folder} holds other files. Give --into a new folder, or an earlier deployment.")
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    mark.write_bytes(_IGNORE_ALL)


def _environment(site: Site, kept: Home) -> dict[str, str]:
    """What the operator has not set is made once, and kept with the deployment."""
    return {
        "FLEETBUS_REDIS_URL": f"redis://:{kept.secret('redis-password', '')}@redis:6379",
        "FLEETBUS_TOKEN": kept.secret("token", "fb_"),
        "FLEETBUS_WEBHOOK_SECRET": kept.secret("webhook-secret", ""),
    } | {name: value for name, value in site.environment.items() if value}


def _fit_a_secret(files: dict[str, bytes]) -> bool:
    """kustomize also takes no file whose name has an equals sign."""
    return sum(map(len, files.values())) <= SECRET_BYTES and not any("=" in name for name in files)


def _env_file(variables: dict[str, str]) -> bytes:
    if broken := [name for name, value in variables.items() if len(value.strip().splitlines()) > 1]:
        raise FleetError(f"{broken[0]} has several lines, which a container's env file cannot hold.")
    return "".join(f"{name}={value.strip()}\n" for name, value in variables.items() if value).encode()


def _short(content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()[:12]


def _filled(**facts: object) -> dict[str, bytes]:
    jinja = Environment(
        loader=FileSystemLoader(SOURCES),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    # Jinja's own filter writes an emoji as two escapes, which YAML refuses.
    jinja.filters["json"] = partial(json.dumps, ensure_ascii=False)
    names = jinja.list_templates()
    copied = [name for name in names if name.startswith(("prometheus/", "grafana/"))]
    return {name: (SOURCES / name).read_bytes() for name in copied} | {
        name.removesuffix(".j2"): jinja.get_template(name).render(facts).encode()
        for name in names
        if name.endswith(".yaml.j2")
    }


def _replace(folder: Path, files: dict[str, bytes]) -> None:
    """In place, since running containers have these mounted. They read them as other users, so the files
    are open to all, inside a folder that is private."""
    for stale in [*folder.glob("fleet/**/*"), *folder.glob("secrets/*.env")]:
        if stale.is_file() and stale.relative_to(folder).as_posix() not in files:
            stale.unlink()
    for name, content in files.items():
        file = folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        file.chmod(0o644)
        for parent in Path(name).parents[:-1]:
            (folder / parent).chmod(0o700 if parent == Path("secrets") else 0o755)
