import pytest
import yaml

from schemas.charter_file import load_charter
from tests.docs.pages import PAGES, blocks

# A fragment may name these without declaring them.
MINIMAL = {
    "people": {"peter": {}},
    "departments": {name: {"owns": [name]} for name in ("support", "tech", "projects")},
    "profiles": {name: {"model": "openai:any"} for name in ("support", "tech", "projects")},
}
HERMES_CONFIG = "mcp_servers:"
EXAMPLES = [
    pytest.param(text, id=f"{page}-{number}")
    for page in PAGES
    for number, text in enumerate(blocks(page, "yaml", "yml"), 1)
    if not text.startswith(HERMES_CONFIG)
]


@pytest.mark.parametrize("text", EXAMPLES)
def test_an_example_charter_loads(text, tmp_path):
    shown = yaml.safe_load(text)
    if "company" not in shown:
        text = yaml.safe_dump(shown | {key: part | shown.get(key, {}) for key, part in MINIMAL.items()})
    (file := tmp_path / "fleet.yaml").write_text(text, encoding="utf-8")

    assert shown.keys() <= load_charter(file).model_fields_set
