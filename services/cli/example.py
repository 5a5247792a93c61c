"""The example fleet's files: inside the wheel, or at the top of a checkout."""

from pathlib import Path


def example_charter() -> Path:
    here = Path(__file__).parent
    packaged = here / "fleet.example.yaml"
    return packaged if packaged.exists() else here.parents[1] / packaged.name
