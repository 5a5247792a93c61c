"""The example fleet's files: inside the wheel, or at the top of a checkout."""

import shutil
from pathlib import Path

from schemas.errors import FleetError


def example_charter() -> Path:
    here = Path(__file__).parents[1]
    packaged = here / "fleet.example.yaml"
    return packaged if packaged.exists() else here.parents[1] / packaged.name


def write_example(folder: Path) -> Path:
    """The charter and its profiles, in place of nothing that is there. Returns the charter's file."""
    charter, profiles = folder / "fleet.yaml", folder / "profiles"
    if taken := [path for path in (charter, profiles) if path.exists()]:
        raise FleetError(f"{taken[0]} exists already. Choose another folder.", "conflict")
    try:
        shutil.copytree(example_charter().with_name("profiles"), profiles)
        shutil.copyfile(example_charter(), charter)
    except OSError as error:
        raise FleetError(f"The example cannot be written into {folder}: {error.strerror}.") from None
    return charter
