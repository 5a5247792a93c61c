"""The wire formats: what each refuses, and how it words an answer, a stream and a fault."""

import base64
import hashlib
import json
import re
import secrets
from itertools import groupby

from tests.standins.model_script import (
    Invalid,
    Overflow,
    Overloaded,
    QuotaExhausted,
    RateLimited,
    UnknownModel,
    WrongKey,
)

THOUGHT = "A tool will help here."


def require(condition, message):
    if not condition:
        raise Invalid(message)


def signature(request, text=THOUGHT):
    """Good only for the model that made it."""
    return base64.b64encode(
        hashlib.sha256(f"{request.api}|{request.model}|{text}".encode()).digest()
    ).decode()


def pieces(text):
    return re.findall(r"\s*\S+|\s+", text)


def parsed(arguments):
    try:
        found = json.loads(arguments)
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}


def text_of(content):
    if isinstance(content, list):
        return "\n\n".join(part["text"] for part in content if "text" in part)
    return content or ""


def check_names(names, pattern=r"[a-zA-Z0-9_-]{1,64}"):
    for name in names:
        require(re.fullmatch(pattern, name), f"A tool's name must match the pattern {pattern}")


class OpenAI:
    def key(self, headers):
        return headers.get("Authorization", "").removeprefix("Bearer").strip() or None

    def read(self, request):
        body, waiting = request.body, []
        require(body.get("tools") != [], "Invalid 'tools': empty array.")
        require("tools" in body or "tool_choice" not in body, "'tool_choice' is only allowed with 'tools'.")
        require(request.streamed or "stream_options" not in body, "'stream_options' needs 'stream'.")
        request.tools = [tool["function"]["name"] for tool in body.get("tools", ())]
        for message in body["messages"]:
            role, text = message["role"], text_of(message.get("content"))
            if role == "tool":
                require(message["tool_call_id"] in waiting, "A 'tool' message must follow its 'tool_calls'.")
                waiting.remove(message["tool_call_id"])
            else:
                require(not waiting, "'tool_calls' must be followed by a tool message for each id.")
                waiting = self._read_calls(request, message)
            require(waiting or message.get("content") is not None, "Invalid 'content': expected a string.")
            if role in ("system", "developer"):
                request.system += text
            else:
                request.messages.append((role, text))
        require(not waiting, "'tool_calls' must be followed by a tool message for each id.")
        check_names([*request.tools, *(name for name, _ in request.calls)])

    def _read_calls(self, request, message):
        calls = message.get("tool_calls", ())
        ids = [call["id"] for call in calls]
        require(calls != [], "Invalid 'tool_calls': empty array.")
        require(all(0 < len(id) <= 40 for id in ids), "Invalid 'id': expected 1 to 40 characters.")
        require(len(set(ids)) == len(ids), "Duplicate value for 'tool_call_id'.")
        # vLLM and llama.cpp parse the arguments to fill their chat template, and fail on broken JSON.
        request.calls += [
            (call["function"]["name"], json.loads(call["function"]["arguments"])) for call in calls
        ]
        return ids

    def answer(self, request, answer, usage):
        message = {"role": "assistant", "content": answer.text or None, "refusal": None}
        if answer.calls:
            message["tool_calls"] = self._calls(answer)
        choice = {"index": 0, "message": message, "finish_reason": self._finish(answer)}
        # OpenRouter adds `provider`, which other clients ignore.
        extras = {"usage": self._usage(*usage), "provider": "Stand-in"}
        return self._frame(request, "chat.completion", [choice]) | extras

    def stream(self, request, answer, usage):
        """The events that carry the answer, and those that close it."""

        def chunk(delta, finish=None):
            choice = {"index": 0, "delta": delta, "finish_reason": finish}
            return self._frame(request, "chat.completion.chunk", [choice])

        deltas = [{"role": "assistant", "content": ""}, *({"content": each} for each in pieces(answer.text))]
        for index, call in enumerate(self._calls(answer)):
            opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
            rest = [
                {"index": index, "function": {"arguments": each}} for each in pieces(answer.calls[index][1])
            ]
            deltas += [{"tool_calls": [each]} for each in (opening, *rest)]
        closing = [chunk({}, self._finish(answer))]
        if request.body.get("stream_options", {}).get("include_usage"):
            closing.append(self._frame(request, "chat.completion.chunk", []) | {"usage": self._usage(*usage)})
        return [chunk(delta) for delta in deltas], [*closing, "[DONE]"]

    def fault(self, request, fault):
        invalid = "invalid_request_error"
        too_long = "This model's maximum context length is 128000 tokens. Your messages resulted in 130000."
        status, kind, code, message = {
            RateLimited: (429, "tokens", "rate_limit_exceeded", "Rate limit reached on tokens per min."),
            QuotaExhausted: (429, "insufficient_quota", "insufficient_quota", "You exceeded your quota."),
            Overloaded: (503, "server_error", None, "The engine is currently overloaded."),
            Overflow: (400, invalid, "context_length_exceeded", too_long),
            UnknownModel: (404, invalid, "model_not_found", f"The model `{request.model}` does not exist."),
            WrongKey: (401, invalid, "invalid_api_key", f"Incorrect API key provided: {request.key}."),
            Invalid: (400, invalid, None, fault.message),
        }[type(fault)]
        code = status if fault.late else code
        return status, {"error": {"message": message, "type": kind, "param": None, "code": code}}

    def _frame(self, request, kind, choices):
        return {"id": "chatcmpl-1", "object": kind, "created": 1, "model": request.model, "choices": choices}

    def _calls(self, answer):
        functions = [{"name": name, "arguments": arguments} for name, arguments in answer.calls]
        return [{"id": f"call_{secrets.token_hex(12)}", "type": "function", "function": f} for f in functions]

    def _finish(self, answer):
        return {"calls": "tool_calls", "refusal": "content_filter"}.get(answer.finish, answer.finish)

    def _usage(self, read, written, cached):
        counts = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        return counts | {"prompt_tokens_details": {"cached_tokens": cached}}


class Responses(OpenAI):
    """OpenAI's newer format. It reasons before every tool call, and stores nothing."""

    def read(self, request):
        body, waiting, reasoned = request.body, [], False
        request.system = body.get("instructions") or ""
        request.tools = [tool["name"] for tool in body.get("tools", ())]
        for item in body["input"]:
            kind = item.get("type", "message")
            if kind == "reasoning":
                require(item["encrypted_content"] == signature(request), "The content could not be verified.")
                reasoned = True
            elif kind == "function_call":
                require(reasoned or not item.get("id"), "'function_call' came without its 'reasoning' item.")
                require(0 < len(item["call_id"]) <= 64, "Invalid 'call_id': expected 1 to 64 characters.")
                require(item["call_id"] not in waiting, "Duplicate item found.")
                waiting.append(item["call_id"])
                request.calls.append((item["name"], parsed(item["arguments"])))
            elif kind == "function_call_output":
                require(item["call_id"] in waiting, "No tool call found for function call output.")
                waiting.remove(item["call_id"])
                request.messages.append(("tool", text_of(item["output"])))
                reasoned = False
            elif item["role"] in ("system", "developer"):
                request.system += text_of(item["content"])
            else:
                request.messages.append((item["role"], text_of(item["content"])))
        require(not waiting, "No tool output found for function call.")
        check_names([*request.tools, *(name for name, _ in request.calls)])

    def answer(self, request, answer, usage):
        read, written, cached = usage
        reason = {"length": "max_output_tokens", "refusal": "content_filter"}.get(answer.finish)
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": 1,
            "model": request.model,
            "status": "incomplete" if reason else "completed",
            "error": None,
            "incomplete_details": reason and {"reason": reason},
            "output": list(self._output(request, answer)),
            "usage": {
                "input_tokens": read,
                "input_tokens_details": {"cached_tokens": cached},
                "output_tokens": written,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": read + written,
            },
        }

    def stream(self, request, answer, usage):
        whole = self.answer(request, answer, usage)
        start = whole | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
        events = [("created", {"response": start})]
        for index, item in enumerate(whole["output"]):
            place = {"output_index": index, "item_id": item["id"], "content_index": 0}
            blank, name, text = {
                "reasoning": ({"encrypted_content": None}, "", ""),
                "message": ({"content": []}, "output_text", answer.text),
                "function_call": ({"arguments": ""}, "function_call_arguments", item.get("arguments")),
            }[item["type"]]
            events.append(("output_item.added", {"output_index": index, "item": item | blank}))
            events += [(f"{name}.delta", place | {"delta": each}) for each in pieces(text)]
            events.append(("output_item.done", {"output_index": index, "item": item}))
        events.append((whole["status"], {"response": whole}))
        *sent, last = [
            {"type": f"response.{kind}", "sequence_number": n} | rest for n, (kind, rest) in enumerate(events)
        ]
        return sent, [last]

    def fault(self, request, fault):
        if fault.late and request.streamed:
            return 200, {"type": "error", "code": "server_error", "message": "An error occurred."}
        return super().fault(request, fault)

    def _output(self, request, answer):
        if answer.calls:
            content = signature(request)
            yield {
                "type": "reasoning",
                "id": f"rs_{secrets.token_hex(9)}",
                "summary": [],
                "encrypted_content": content,
            }
        if answer.text:
            content = [{"type": "output_text", "text": answer.text, "annotations": []}]
            yield {
                "type": "message",
                "id": f"msg_{secrets.token_hex(9)}",
                "role": "assistant",
                "content": content,
            }
        for call in self._calls(answer):
            yield {"type": "function_call", "id": f"fc_{secrets.token_hex(9)}", "call_id": call["id"]} | call[
                "function"
            ]


class Anthropic:
    """It thinks before every tool call, and wants the thought back with the call's result."""

    def key(self, headers):
        return headers.get("x-api-key") or OpenAI().key(headers)

    def read(self, request):
        body, waiting, ids = request.body, set(), []
        require("anthropic-version" in request.headers, "anthropic-version: header is required")
        require(body.get("max_tokens", 0) > 0, "max_tokens: Field required")
        request.system = text_of(body.get("system"))
        request.tools = [tool["name"] for tool in body.get("tools", ()) if tool["input_schema"]["type"]]
        blocks = [*body.get("tools", ()), *self._blocks(body.get("system") or [])]
        for role, run in groupby(body["messages"], key=lambda message: message["role"]):
            contents = [self._blocks(message["content"]) for message in run]
            require(all(contents), "messages: all messages must have non-empty content")
            turn = [block for content in contents for block in content]
            results = [block["tool_use_id"] for block in turn if block["type"] == "tool_result"]
            require(
                sorted(results) == sorted(waiting), "Each `tool_use` needs one `tool_result` right after."
            )
            require(
                all(b["type"] == "tool_result" for b in turn[: len(results)]), "`tool_result` comes first."
            )
            waiting = [block["id"] for block in turn if block["type"] == "tool_use"]
            ids += waiting
            blocks += turn
            self._read_turn(request, role, turn)
        require(not waiting, "`tool_use` ids were found without `tool_result` blocks immediately after")
        require(len(set(ids)) == len(ids), "`tool_use` ids must be unique")
        require(all(re.fullmatch(r"[a-zA-Z0-9_-]+", id) for id in ids), "tool_use.id: does not match pattern")
        require(request.tools or not ids, "Requests with `tool_use` or `tool_result` must define `tools`.")
        require(
            all(b["text"].strip() for b in blocks if "text" in b), "text content blocks must be non-empty"
        )
        require(
            sum("cache_control" in each for each in (body, *blocks)) <= 4, "At most 4 with cache_control."
        )
        require(request.last_role != "assistant", "The conversation must end with a user message.")
        check_names([*request.tools, *(name for name, _ in request.calls)])

    def _blocks(self, content):
        return [{"type": "text", "text": content}] if isinstance(content, str) else content

    def _read_turn(self, request, role, turn):
        for block in turn:
            if block["type"] == "thinking":
                expected = signature(request, block["thinking"])
                require(block["signature"] == expected, "Invalid `signature` in `thinking` block")
            elif block["type"] == "tool_use":
                require(
                    isinstance(block["input"], dict), "tool_use.input: Input should be a valid dictionary"
                )
                own = block["id"].startswith(self._id_prefix(request))
                require(
                    not own or turn[0]["type"] == "thinking", "Expected `thinking`, but found `tool_use`."
                )
                request.calls.append((block["name"], block["input"]))
            elif block["type"] == "tool_result":
                request.messages.append(("tool", text_of(block.get("content"))))
        if any(block["type"] != "tool_result" for block in turn):
            request.messages.append((role, text_of(turn)))

    def _id_prefix(self, request):
        return f"toolu_{hashlib.sha256(request.model.encode()).hexdigest()[:6]}"

    def answer(self, request, answer, usage):
        read, written, cached = usage
        content = [{"type": "thinking", "thinking": THOUGHT, "signature": signature(request)}][
            : len(answer.calls)
        ]
        if answer.text:
            content.append({"type": "text", "text": answer.text})
        for name, arguments in answer.calls:
            id = self._id_prefix(request) + secrets.token_hex(9)
            content.append({"type": "tool_use", "id": id, "name": name, "input": parsed(arguments)})
        reasons = {"stop": "end_turn", "calls": "tool_use", "length": "max_tokens", "refusal": "refusal"}
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": request.model,
            "content": content,
            "stop_reason": reasons[answer.finish],
            "stop_sequence": None,
            "usage": {
                "input_tokens": read - cached,
                "cache_read_input_tokens": cached,
                "output_tokens": written,
            },
        }

    def stream(self, request, answer, usage):
        whole = self.answer(request, answer, usage)
        start = whole | {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
        events = [{"type": "message_start", "message": start}, {"type": "ping"}]
        arguments = (text for _, text in answer.calls)
        for index, block in enumerate(whole["content"]):
            if block["type"] == "thinking":
                blank = {"thinking": "", "signature": ""}
                deltas = [{"type": "thinking_delta", "thinking": each} for each in pieces(THOUGHT)]
                deltas.append({"type": "signature_delta", "signature": block["signature"]})
            elif block["type"] == "text":
                blank = {"text": ""}
                deltas = [{"type": "text_delta", "text": each} for each in pieces(block["text"])]
            else:
                blank = {"input": {}}
                deltas = [
                    {"type": "input_json_delta", "partial_json": p} for p in ("", *pieces(next(arguments)))
                ]
            events.append({"type": "content_block_start", "index": index, "content_block": block | blank})
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            events.append({"type": "content_block_stop", "index": index})
        ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        delta = {"type": "message_delta", "delta": ending, "usage": {"output_tokens": usage[1]}}
        return events, [delta, {"type": "message_stop"}]

    def fault(self, request, fault):
        invalid = "invalid_request_error"
        status, kind, message = {
            RateLimited: (429, "rate_limit_error", "This request would exceed your rate limit."),
            QuotaExhausted: (400, invalid, "Your credit balance is too low to access the Anthropic API."),
            Overloaded: (529, "overloaded_error", "Overloaded"),
            Overflow: (400, invalid, "prompt is too long: 210000 tokens > 200000 maximum"),
            UnknownModel: (404, "not_found_error", f"model: {request.model}"),
            WrongKey: (401, "authentication_error", "invalid x-api-key"),
            Invalid: (400, invalid, fault.message),
        }[type(fault)]
        return status, {"type": "error", "error": {"type": kind, "message": message}}


class Google:
    """As Gemini 3: the first call of each step in the current turn must come back with its signature."""

    EXEMPT = (b"skip_thought_signature_validator", b"context_engineering_is_the_way_to_go")

    def key(self, headers):
        return headers.get("x-goog-api-key") or None

    def read(self, request):
        body, waiting, unsigned = request.body, [], False
        request.system = text_of(body.get("systemInstruction", {}).get("parts"))
        request.tools = [
            each["name"] for tool in body.get("tools", ()) for each in tool["functionDeclarations"]
        ]
        for content in body["contents"]:
            parts = content["parts"]
            require(
                parts and all(part.get("text", True) for part in parts), "contents.parts must not be empty."
            )
            results = [part["functionResponse"] for part in parts if "functionResponse" in part]
            names = [result["name"] for result in results]
            require(names == waiting, "The function response parts must match the function call parts.")
            calls = [part for part in parts if "functionCall" in part]
            waiting = [part["functionCall"]["name"] for part in calls]
            request.calls += [
                (part["functionCall"]["name"], {**part["functionCall"]["args"]}) for part in calls
            ]
            request.messages += [("tool", "".join(map(str, each["response"].values()))) for each in results]
            if len(results) < len(parts):
                role = {"user": "user", "model": "assistant"}[content["role"]]
                request.messages.append((role, text_of([part for part in parts if not part.get("thought")])))
                unsigned = unsigned and role != "user"
            unsigned = unsigned or (calls and "thoughtSignature" not in calls[0])
            for given in (part["thoughtSignature"] for part in parts if "thoughtSignature" in part):
                require(self._is_valid(request, given), "Corrupted thought signature.")
        require(not waiting, "A function call turn must be followed by a function response turn.")
        require(not unsigned, "Function call is missing a thought_signature in functionCall parts.")
        check_names([*request.tools, *(name for name, _ in request.calls)], r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,63}")

    def _is_valid(self, request, given):
        if given.encode() in self.EXEMPT:
            return True
        return base64.urlsafe_b64decode(given) in (base64.b64decode(signature(request)), *self.EXEMPT)

    def answer(self, request, answer, usage):
        parts = [{"text": answer.text}] if answer.text else []
        return self._closing(request, answer, usage, parts + self._calls(request, answer))

    def stream(self, request, answer, usage):
        events = [self._frame(request, [{"text": each}]) for each in pieces(answer.text)]
        return events, [self._closing(request, answer, usage, self._calls(request, answer) or [{"text": ""}])]

    def fault(self, request, fault):
        too_long = "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576)."
        quota = "You exceeded your current quota, please check your plan and billing details."
        status, kind, message = {
            RateLimited: (429, "RESOURCE_EXHAUSTED", quota),
            QuotaExhausted: (429, "RESOURCE_EXHAUSTED", quota),
            Overloaded: (503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
            Overflow: (400, "INVALID_ARGUMENT", too_long),
            UnknownModel: (404, "NOT_FOUND", f"models/{request.model} is not found for API version v1beta."),
            WrongKey: (400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."),
            Invalid: (400, "INVALID_ARGUMENT", fault.message),
        }[type(fault)]
        details = {"ErrorInfo": {"reason": "API_KEY_INVALID"}} if isinstance(fault, WrongKey) else {}
        if status == 429:
            period = "Day" if isinstance(fault, QuotaExhausted) else "Minute"
            details["QuotaFailure"] = {
                "violations": [{"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel"}]
            }
        if fault.after_s is not None:
            details["RetryInfo"] = {"retryDelay": f"{fault.after_s}s"}
        listed = [
            {"@type": f"type.googleapis.com/google.rpc.{name}"} | each for name, each in details.items()
        ]
        return status, {"error": {"code": status, "message": message, "status": kind, "details": listed}}

    def _calls(self, request, answer):
        parts = [{"functionCall": {"name": name, "args": parsed(given)}} for name, given in answer.calls]
        return [first | {"thoughtSignature": signature(request)} for first in parts[:1]] + parts[1:]

    def _frame(self, request, parts, **candidate):
        content = {"role": "model", "parts": parts} if parts else {"role": "model"}
        return {"candidates": [{"content": content, "index": 0, **candidate}], "modelVersion": request.model}

    def _closing(self, request, answer, usage, parts):
        reason = {"length": "MAX_TOKENS", "refusal": "SAFETY"}.get(answer.finish, "STOP")
        counts = dict(
            zip(("promptTokenCount", "candidatesTokenCount", "cachedContentTokenCount"), usage, strict=True)
        )
        return self._frame(request, parts, finishReason=reason) | {"usageMetadata": counts}


FORMATS = {"openai": OpenAI(), "responses": Responses(), "anthropic": Anthropic(), "google": Google()}
