import pytest
import yaml

from tests.support.fleet import CHARTER
from tests.support.processes import Sandbox

SECRETS = """
SUPPORT_KEY='support $ecret "1" #2'
TECH_KEY=tech-secret
TECH_HOOK=https://chat.example.com/hooks/hook-secret
SLACK_BOT_TOKEN=bot-secret
SLACK_APP_TOKEN=app-secret
VOICE_KEY=voice-secret
UNRELATED=nobodys-secret
"""


@pytest.fixture
def box():
    """A fleet's folder. Office shares Support's profile, and one profile has an awkward name."""
    charter = yaml.safe_load(CHARTER)
    charter["departments"]["tech"]["notification_webhook_env"] = "TECH_HOOK"
    charter["departments"]["office"]["profile"] = "support"
    charter["profiles"] = {
        "support": {"model": "anthropic:a-model", "api_key_env": "SUPPORT_KEY", "concurrency": 8},
        "tech": {"model": "openai:a-model", "api_key_env": "TECH_KEY"},
        "r&d łódź": {"model": "openai:a-model", "api_key_env": "UNSET_KEY"},
    }
    charter["tools"] = {"knowledge": {"path": "handbook"}}
    voice = {"base_url": "https://voice.example.com/v1", "api_key_env": "VOICE_KEY"}
    charter["platforms"] = {"slack": {}, "voice": voice}
    with Sandbox(charter) as sandbox:
        (sandbox.folder / ".env").write_text(SECRETS)
        skill = sandbox.folder / "profiles/support/skills/zwroty 💸/SKILL.md"
        skill.parent.mkdir(parents=True)
        skill.write_text("Refund kindly.")
        (sandbox.folder / "handbook").mkdir()
        (sandbox.folder / "handbook/leave.md").write_text("Ask first.")
        sandbox.deployment = sandbox.folder / "deployment"
        yield sandbox
