import asyncio
import gc
import json
import socket
import subprocess
import sys
import traceback

import aiohttp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.charter import Endpoint
from schemas.events.tools import ToolSpec
from schemas.events.turns import Reply, ToolCall, Usage
from services.agent import providers
from services.agent.prompt import Image, Input, Prompt, Results
from services.agent.providers import Provider, Rejected, Unavailable, models, transport
from tests.standins.model import (
    Calls,
    CutOff,
    Drop,
    Empty,
    Invalid,
    Model,
    Overflow,
    Overloaded,
    QuotaExhausted,
    RateLimited,
    Raw,
    Refusal,
    UnknownModel,
)
from tests.support.waiting import until

KEY = "sk-not-a-real-key"
HOSTED = {
    "anthropic": "anthropic:claude-sonnet-5-5",
    "openai": "openai:gpt-5.4",
    "google": "google:gemini-3-flash-preview",
    "openrouter": "openrouter:anthropic/claude-sonnet-4.5",
}
FORMATS = ["openai", "anthropic", "google"]
KINDS = [*HOSTED, "compatible"]
LOOK_UP = ToolSpec(
    name="look_up",
    description="Finds a ticket.",
    parameters={"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]},
)

every_kind = pytest.mark.parametrize("kind", KINDS)
streamed_or_not = pytest.mark.parametrize("on_text", [None, lambda text: None], ids=["whole", "streamed"])


def prompt(*messages, tools=(LOOK_UP,)):
    return Prompt("You are Tech.", list(messages) or [Input("A private question")], tools)


def results(reply, text="Found."):
    return Results(tuple((call, text) for call in reply.calls))


@pytest.fixture
async def model(monkeypatch):
    """It also takes the place of every hosted provider."""
    async with Model() as model:
        for name in HOSTED:
            monkeypatch.setitem(models.HOSTED, name, model.url_for(name if name in FORMATS else "openai"))
        yield model


@pytest.fixture
async def connect(model):
    opened = []

    def connect(kind="compatible", key=KEY, connections=8, **fields):
        local = {"model": "local", "base_url": model.url_for(fields.get("api", "openai"))}
        usual = {"model": HOSTED[kind]} if kind in HOSTED else local
        opened.append(Provider(Endpoint(**usual | fields), key, connections))
        return opened[-1]

    yield connect
    for provider in opened:
        await provider.aclose()


@every_kind
@streamed_or_not
async def test_an_answer_comes_with_its_usage(model, connect, kind, on_text):
    model.key, model.usage, model.script = KEY, (120, 7, 100), lambda request: "Grüße 👋"

    reply = await connect(kind).ask(prompt(Input("Hello")), on_text)

    usage = Usage(input=120, output=7, cached=100)
    assert reply == Reply(model=HOSTED.get(kind, "local"), text="Grüße 👋", usage=usage, opaque=reply.opaque)
    [request] = model.requests
    assert (request.system, request.messages) == ("You are Tech.", [("user", "Hello")])
    assert (request.tools, request.streamed) == (["look_up"], on_text is not None)


@every_kind
async def test_text_arrives_before_the_answer_ends(model, connect, kind):
    model.script, deltas = lambda request: "One two three", []
    model.flowing.clear()

    asking = asyncio.create_task(connect(kind).ask(prompt(), deltas.append))
    await until(lambda: deltas == ["One", " two", " three"], 30)
    model.flowing.set()

    assert (await asking).text == "".join(deltas)


@every_kind
@streamed_or_not
async def test_calls_go_back_with_their_results(model, connect, kind, on_text):
    provider = connect(kind)
    model.script = lambda request: Calls(
        ("look_up", {"id": "A 1"}), ("look_up", {"id": "B"}), text="Looking."
    )
    reply = await provider.ask(prompt(Input("Find both")), on_text)
    stored = Reply.model_validate_json(reply.model_dump_json())

    await provider.ask(prompt(Input("Find both"), stored, results(stored)), on_text)

    assert [json.loads(call.arguments) for call in reply.calls] == [{"id": "A 1"}, {"id": "B"}]
    assert model.requests[1].calls == [("look_up", {"id": "A 1"}), ("look_up", {"id": "B"})]
    assert model.requests[1].messages[1:] == [
        ("assistant", "Looking."),
        ("tool", "Found."),
        ("tool", "Found."),
    ]
    assert "Looking." not in (reply.opaque or "") and "A 1" not in (reply.opaque or "")


@pytest.mark.parametrize(
    ("kind", "mark"),
    [("anthropic", '"signature"'), ("google", '"thoughtSignature"'), ("openai", '"encrypted_content"')],
)
@streamed_or_not
async def test_a_signature_goes_only_to_the_model_that_made_it(model, connect, kind, mark, on_text):
    model.script = lambda request: Calls(("look_up", {"id": "A"}))
    reply = await connect(kind).ask(prompt(), on_text)
    history = prompt(Input("Find it"), reply, results(reply))

    for provider in (connect(kind), connect(kind, model=f"{HOSTED[kind]}-other"), connect()):
        await provider.ask(history)

    same, *others = (json.dumps(request.body) for request in model.requests[1:])
    signature = same.partition(mark)[2].split('"')[1]
    assert len(signature) > 40
    assert not any(signature in body or "A tool will help" in body for body in others)


async def test_one_history_moves_through_every_provider(model, connect):
    model.script, history = lambda request: Calls(("look_up", {"id": "A"})), [Input("Find it")]

    for kind in KINDS * 2:
        reply = await connect(kind).ask(prompt(*history))
        history += [reply, results(reply)]

    assert len(model.requests[-1].calls) == len(KINDS) * 2 - 1


async def test_any_history_suits_every_provider(model, connect):
    texts = st.sampled_from(["", " \n", "Words"])
    calls = st.builds(
        ToolCall,
        id=st.sampled_from(["", "1", "call00001", "functions.look_up:0", "x" * 90]),
        name=st.sampled_from(["look_up", "", "9 made.up", "é" * 70]),
        arguments=st.sampled_from(["", "{}", '{"id": "A"}', '{"id": ', "[1]", "null"]),
    )
    replies = st.builds(
        Reply,
        model=st.sampled_from(["local", *HOSTED.values()]),
        text=texts,
        calls=st.lists(calls, max_size=3).map(tuple),
    )
    steps = st.builds(Input, texts).map(lambda each: [each]) | st.builds(
        lambda reply, text: [reply, results(reply, text) if reply.calls else Input(text)], replies, texts
    )
    prompts = []

    @settings(max_examples=60)
    @given(texts, st.lists(steps, max_size=5), st.sampled_from([(), (LOOK_UP,)]))
    def collect(text, steps, tools):
        prompts.append(Prompt(text, [Input(text), *(each for step in steps for each in step)], tools))

    collect()
    for provider in map(connect, KINDS):
        for each in prompts:
            assert (await provider.ask(each)).text == "OK."


@every_kind
async def test_inputs_in_a_row_are_one_message(model, connect, kind):
    await connect(kind).ask(prompt(Input("One"), Reply(model="other"), Input("Two"), Input("Three")))

    assert model.requests[0].messages == [("user", "One\n\nTwo\n\nThree")]


@every_kind
async def test_without_tools_earlier_calls_are_told_as_text(model, connect, kind):
    reply = Reply(model="other", calls=(ToolCall(id="1", name="look_up", arguments='{"id": "A"}'),))

    await connect(kind).ask(prompt(Input("Find it"), reply, results(reply), Input("Sum up"), tools=()))

    assert model.requests[0].calls == []
    assert all(words in model.requests[0].last for words in ("look_up", '"A"', "Found.", "Sum up"))


@every_kind
async def test_an_image_is_sent_inline(model, connect, kind):
    await connect(kind).ask(prompt(Input("What is this?", (Image("image/png", b"picture"),))))

    assert model.requests[0].last == "What is this?"
    assert "cGljdHVyZQ==" in json.dumps(model.requests[0].body)


async def test_a_gateway_may_serve_openais_newest_models(connect):
    assert (await connect(model="gpt-5.6").ask(prompt())).text == "OK."


async def test_an_openrouter_model_needs_its_makers_name(connect):
    found = await failure(connect("openrouter", model="openrouter:auto"))

    assert type(found) is Rejected and "MAKER/MODEL" in str(found)


async def test_a_proxy_named_in_the_environment_is_used(model, connect, monkeypatch):
    async with Model(lambda request: "By proxy.") as proxy:
        monkeypatch.setenv("http_proxy", proxy.url_for("proxy"))
        monkeypatch.setenv("no_proxy", "")
        assert (await connect().ask(prompt())).text == "By proxy."

        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert (await connect().ask(prompt())).text == "OK."


async def test_openai_is_asked_to_keep_nothing(model, connect):
    await connect("openai").ask(prompt())

    assert model.requests[0].body["store"] is False


@every_kind
async def test_a_changed_tool_is_offered_as_it_is_now(model, connect, kind):
    provider = connect(kind)
    changed = LOOK_UP.model_copy(update={"parameters": {"type": "object", "properties": {"newer": {}}}})

    for tool in (LOOK_UP, changed):
        await provider.ask(prompt(tools=(tool,)))

    assert ["newer" in json.dumps(request.body) for request in model.requests] == [False, True]


async def test_a_schema_is_put_in_the_providers_dialect(model, connect):
    schema = {"$schema": "draft", "type": "object", "properties": {"kind": {"const": "bug"}}}

    await connect("google").ask(prompt(tools=(ToolSpec(name="file", description="", parameters=schema),)))

    sent = json.dumps(model.requests[0].body)
    assert '"enum": ["bug"]' in sent and "$schema" not in sent and "$schema" in schema


@pytest.mark.parametrize("kind", ["anthropic", "openrouter"])
async def test_claude_is_asked_to_cache_the_prompt_and_the_history(model, connect, kind):
    await connect(kind).ask(prompt())

    assert json.dumps(model.requests[0].body).count("cache_control") == 3


@streamed_or_not
async def test_malformed_arguments_are_kept_as_written(model, connect, on_text):
    model.script = lambda request: Calls(("look_up", '{"id": '), ("look_up", ""))

    reply = await connect().ask(prompt(), on_text)

    assert [call.arguments for call in reply.calls] == ['{"id": ', "{}"]


@every_kind
@streamed_or_not
async def test_cut_off_refused_and_empty_answers_are_replies(model, connect, kind, on_text):
    provider, seen = connect(kind), []

    for answer in (CutOff("Half", ("look_up", '{"id": "A')), Refusal(), Empty()):
        model.script = lambda request, answer=answer: answer
        reply = await provider.ask(prompt(), on_text)
        seen.append((reply.finish, reply.text, reply.calls))

    assert seen == [("length", "Half", ()), ("refusal", "", ()), ("stop", "", ())]


@every_kind
@streamed_or_not
async def test_half_a_character_can_still_be_stored(model, connect, kind, on_text):
    model.script = lambda request: Calls(("look_up", {"id": "\ud83d"}), text="Broken \ud83d")
    provider = connect(kind)

    reply = await provider.ask(prompt(), on_text)
    await provider.ask(prompt(Input("Hello"), reply, results(reply)))

    assert Reply.model_validate_json(reply.model_dump_json()).text == "Broken \ufffd"


async def failure(provider, on_text=None):
    with pytest.raises((providers.Overflow, Rejected, Unavailable)) as caught:
        await provider.ask(prompt(), on_text)
    logged = "".join(traceback.format_exception(caught.value))
    assert KEY not in logged and "private question" not in logged
    return caught.value


@every_kind
@streamed_or_not
@pytest.mark.parametrize(
    ("fault", "error", "words"),
    [
        (RateLimited(7), Unavailable, "rate"),
        (Overloaded(), Unavailable, "overloaded"),
        (Overloaded(late=True), Unavailable, "overloaded"),
        (Drop(), Unavailable, "broke"),
        (Drop(tidy=True), Unavailable, "broke"),
        (Raw(502, "<html>Bad gateway</html>"), Unavailable, "failing"),
        (Raw(200, "<html>Sign in</html>", {"Content-Type": "text/html"}), Unavailable, "server"),
        (Raw(200, "{"), Unavailable, "server"),
        (Raw(200, {}), Unavailable, "server"),
        (Raw(200, "[]"), Unavailable, "server"),
        (Overflow(), providers.Overflow, "context"),
        (Raw(413, "Too large"), providers.Overflow, "context"),
        (QuotaExhausted(), Rejected, "quota"),
        (UnknownModel(), Rejected, "does not know"),
        (Invalid(f"A private question, with {KEY}"), Rejected, "HTTP 400"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
async def test_a_fault_is_sorted_and_never_retried(model, connect, kind, on_text, fault, error, words):
    model.script = lambda request: fault

    found = await failure(connect(kind), on_text)

    assert type(found) is error and words in str(found)
    assert len(model.requests) == 1
    if isinstance(fault, RateLimited):
        assert found.after_s == 7


LLAMA_CPP = {
    "code": 400,
    "type": "exceed_context_size_error",
    "message": "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it",
}
VLLM = {
    "code": 400,
    "type": "BadRequestError",
    "message": "This model's maximum context length is 8192 tokens.",
}
FAILED = {"index": 0, "message": {"role": "assistant", "content": "It failed."}, "finish_reason": "error"}
COMPLETION = {"id": "1", "object": "chat.completion", "created": 1, "model": "m", "provider": "p"}


@pytest.mark.parametrize("kind", ["compatible", "openrouter"])
@pytest.mark.parametrize(
    ("answer", "error"),
    [
        (Raw(400, {"error": LLAMA_CPP}), providers.Overflow),
        (Raw(400, {"error": VLLM}), providers.Overflow),
        (Raw(200, {"error": VLLM}), providers.Overflow),
        (Raw(200, {"error": {"code": 402, "message": "Insufficient credits"}}), Rejected),
        (Raw(200, {"error": {"code": 429, "message": "Rate limited upstream"}}), Unavailable),
        (Raw(200, COMPLETION | {"choices": [FAILED]}), Unavailable),
        (Raw(200, COMPLETION | {"choices": []}), Unavailable),
    ],
)
async def test_the_faults_of_other_servers_are_understood(model, connect, kind, answer, error):
    model.script = lambda request: answer

    assert type(await failure(connect(kind))) is error


@pytest.mark.parametrize("kind", HOSTED)
@pytest.mark.parametrize("key", [KEY, None, " ", "two\nlines", "“quoted”"])
async def test_a_wrong_or_missing_key_names_its_variable(model, connect, kind, key):
    model.key = "another"

    found = await failure(connect(kind, key))

    assert type(found) is Rejected and f"{kind.upper()}_API_KEY" in str(found)
    assert len(model.refused) == (key == KEY)


@pytest.mark.parametrize("api", FORMATS)
async def test_nothing_is_taken_from_the_environment(model, connect, monkeypatch, api):
    for name in (
        "OPENAI_API_KEY",
        "OPENAI_ORG_ID",
        "ANTHROPIC_API_KEY",
        "ANTHROPIC_AUTH_TOKEN",
        "GOOGLE_API_KEY",
    ):
        monkeypatch.setenv(name, "ambient")
    for name in ("OPENAI_CUSTOM_HEADERS", "ANTHROPIC_CUSTOM_HEADERS"):
        monkeypatch.setenv(name, "Authorization: Bearer ambient")
    for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
        monkeypatch.setenv(name, f"{model.url}/ambient")

    await connect(api=api, key=None).ask(prompt())
    await connect(api=api).ask(prompt())
    await connect(api).ask(prompt())

    assert [request.key for request in model.requests] == [None, KEY, KEY]
    assert not any("ambient" in value for request in model.requests for value in request.headers.values())


@every_kind
@streamed_or_not
async def test_a_redirect_is_not_followed(model, connect, kind, on_text):
    async with Model() as elsewhere:
        model.script = lambda request: Raw(307, "", {"Location": f"{elsewhere.url}/chat/completions"})

        found = await failure(connect(kind), on_text)

    assert type(found) is Rejected and "base_url" in str(found)
    assert elsewhere.requests == elsewhere.refused == []


@every_kind
@streamed_or_not
async def test_a_silent_server_times_out(model, connect, monkeypatch, kind, on_text):
    monkeypatch.setattr(transport, "TIMEOUT", aiohttp.ClientTimeout(sock_read=0.05))
    model.flowing.clear()
    model.script = lambda request: "Stuck" if request.streamed else asyncio.Future()

    found = await failure(connect(kind), on_text)

    assert type(found) is Unavailable and "too long" in str(found)


@pytest.mark.parametrize("api", FORMATS)
async def test_a_server_that_is_down_is_unavailable(connect, api):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))

        found = await failure(connect(api=api, base_url=f"http://127.0.0.1:{deaf.getsockname()[1]}"))

    assert type(found) is Unavailable and "reached" in str(found)


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@every_kind
@pytest.mark.parametrize("streamed", [False, True])
async def test_cancelling_hangs_up_and_frees_the_connection(model, connect, no_collector, kind, streamed):
    provider, deltas = connect(kind, connections=1), []
    model.flowing.clear()
    model.script = lambda request: "Half way" if streamed else asyncio.Future()
    asking = asyncio.create_task(provider.ask(prompt(), deltas.append if streamed else None))
    await until(lambda: deltas if streamed else model.requests, 30)

    asking.cancel()

    await until(lambda: model.requests[0].cancelled and asking.cancelled())
    model.script = lambda request: "Next"
    assert (await provider.ask(prompt())).text == "Next"


async def test_hundreds_of_calls_wait_side_by_side(model, connect):
    provider, everyone = connect(connections=200), asyncio.Barrier(200)

    async def echo(request):
        await everyone.wait()
        return request.last

    model.script = echo
    async with asyncio.timeout(30):
        replies = await asyncio.gather(*(provider.ask(prompt(Input(str(n)))) for n in range(200)))

    assert [reply.text for reply in replies] == [str(n) for n in range(200)]


def test_only_the_sdk_in_use_is_imported():
    program = """
import asyncio, sys
from schemas.charter import Endpoint
from services.agent.providers import Provider
libraries = ("pydantic_ai", "openai", "anthropic", "google.genai")
def loaded(): print([name for name in libraries if name in sys.modules])
loaded()
asyncio.run(Provider(Endpoint(model="anthropic:claude-sonnet-5-5"), "key", 1).load())
loaded()
"""
    printed = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, timeout=60
    ).stdout

    assert printed.splitlines() == ["[]", "['pydantic_ai', 'anthropic']"]
