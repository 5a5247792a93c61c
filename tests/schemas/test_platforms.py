import pytest

from schemas.charter import Charter
from schemas.charter_file import CharterError, load_charter

DESK = "{url: 'https://chat.example.com', user_id: BOT, token_env: DESK_TOKEN, allow: ana.k}"


@pytest.fixture
def load(tmp_path):
    def load(platforms, channel="rocketchat:#tech"):
        file = tmp_path / "fleet.yaml"
        file.write_text(
            f"departments:\n  tech: {{owns: bugs, channel: '{channel}'}}\nplatforms: {platforms}\n"
        )
        return load_charter(file)

    return load


def test_a_platform_is_one_account_or_a_list(load):
    charter = load(
        f"{{rocketchat: {DESK}, slack: [{{}}, {{profile: Tech, token_env: A, app_token_env: B}}]}}"
    )
    assert list(charter.platforms.accounts) == ["rocketchat", "slack", "slack/tech"]
    assert charter.platforms.variables == ("DESK_TOKEN", "SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "A", "B")


def test_who_is_allowed_is_published_and_where_a_token_goes_is_not(load):
    published = load(
        f"{{rocketchat: {DESK}, voice: {{base_url: 'http://speech.example.com'}}}}"
    ).model_dump_json()
    assert "example.com" not in published and "DESK_TOKEN" not in published
    assert Charter.model_validate_json(published).platforms.rocketchat[0].allow == ("ana.k",)


@pytest.mark.parametrize(
    ("platforms", "sentence"),
    [
        ("{rocketchat: {user_id: BOT}}", "needs the server's 'url'"),
        ("{rocketchat: {url: chat.example.com, user_id: BOT}}", "'url' must be an http"),
        ("{rocket: {}}", "Did you mean 'rocketchat'"),
        ("{slack: {alow: [U1]}}", "Did you mean 'allow'"),
        ("{slack: {profile: teck}}", "Did you mean 'tech'"),
        ("{slack: {app_token: abc}}", "a secret is written in place"),
        ("{slack: [{}, {token_env: A, app_token_env: B}]}", "Give each its own 'profile'"),
        ("{slack: [{}, {profile: tech}]}", "share a token"),
        ("{allow: [U1]}", "must start with its platform"),
    ],
)
def test_a_mistake_is_named(load, platforms, sentence):
    with pytest.raises(CharterError, match=f"fleet.yaml:3: .*{sentence}"):
        load(platforms)


def test_a_channel_names_its_platform(load):
    with pytest.raises(CharterError, match="must start with its platform"):
        load("{}", "#tech")
