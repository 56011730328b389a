"""The server that the official conformance suite expects, in both eras. As a program, it serves stdio."""

import base64
import io
import json
import os
import re
import secrets
import time
import wave
from dataclasses import dataclass, field
from typing import ClassVar

from wire import CAPABILITIES, TASKS, Call, Fault, Json, Server, text

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
IMAGE = {"type": "image", "data": PIXEL, "mimeType": "image/png"}
STRING = {"type": "string"}


def silence() -> Json:
    with wave.open(sound := io.BytesIO(), "wb") as file:
        file.setparams((1, 1, 8000, 0, "NONE", ""))
        file.writeframes(b"\x80")
    return {"type": "audio", "data": base64.b64encode(sound.getvalue()).decode(), "mimeType": "audio/wav"}


def words(said: str) -> Json:
    return {"type": "text", "text": said}


def embedded(uri: str) -> Json:
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "Embedded."}}


def form(**properties: Json) -> Json:
    schema = {"type": "object", "properties": properties}
    return {"method": "elicitation/create", "params": {"message": "Fill this in.", "requestedSchema": schema}}


def titled(*values: str) -> list[Json]:
    return [{"const": value, "title": value.title()} for value in values]


SAMPLING = {
    "method": "sampling/createMessage",
    "params": {"messages": [{"role": "user", "content": words("Say something.")}], "maxTokens": 100},
}
ROOTS = {"method": "roots/list", "params": {}}
NAME = form(name=STRING)
OPTIONS = {"type": "string", "enum": ["option1", "option2", "option3"]}

# Tools that only answer.
RESULTS: dict[str, Json] = {
    "test_simple_text": text("This is a simple text response for testing."),
    "test_image_content": {"content": [IMAGE]},
    "test_audio_content": {"content": [silence()]},
    "test_embedded_resource": {"content": [embedded("test://embedded-resource")]},
    "test_multiple_content_types": {"content": [words("Three kinds:"), IMAGE, embedded("test://mixed")]},
    "test_error_handling": text("This tool always fails.", isError=True),
    "json_schema_2020_12_tool": text("Done."),
}
# Tools that send the client a request of their own, in the 2025 revisions.
QUESTIONS: dict[str, Json] = {
    "test_sampling": SAMPLING,
    "test_elicitation": form(username=STRING, email=STRING),
    "test_elicitation_sep1034_defaults": form(
        name={"type": "string", "default": "John Doe"},
        age={"type": "integer", "default": 30},
        score={"type": "number", "default": 95.5},
        status={"type": "string", "enum": ["active", "inactive", "pending"], "default": "active"},
        verified={"type": "boolean", "default": True},
    ),
    "test_elicitation_sep1330_enums": form(
        untitledSingle=OPTIONS,
        titledSingle={"type": "string", "oneOf": titled("value1", "value2")},
        legacyEnum={"type": "string", "enum": ["opt1", "opt2"], "enumNames": ["One", "Two"]},
        untitledMulti={"type": "array", "items": OPTIONS},
        titledMulti={"type": "array", "items": {"anyOf": titled("value1", "value2")}},
    ),
}
# Tools that need more rounds, with what each round asks. The first three keep no state.
ROUNDS: dict[str, list[Json]] = {
    "test_input_required_result_elicitation": [{"user_name": NAME}],
    "test_input_required_result_sampling": [{"capital_question": SAMPLING}],
    "test_input_required_result_list_roots": [{"client_roots": ROOTS}],
    "test_input_required_result_request_state": [{"confirm": form(ok={"type": "boolean"})}],
    "test_input_required_result_multiple_inputs": [
        {"user_name": NAME, "greeting": SAMPLING, "client_roots": ROOTS}
    ],
    "test_input_required_result_multi_round": [{"step1": NAME}, {"step2": form(color=STRING)}],
    "test_input_required_result_tampered_state": [{"confirm": NAME}],
    "test_streaming_elicitation": [{"user_name": NAME}],
    "test_tool_with_task": [{"user_name": NAME}],
}
STATELESS = list(ROUNDS)[:3]
JOBS = ["slow_compute", "failing_job", "protocol_error_job", "confirm_delete", "multi_input"]
OTHERS = ["test_tool_with_logging", "test_logging_tool", "test_tool_with_progress", "test_reconnection"]
OTHERS += [
    "test_missing_capability",
    "test_input_required_result_capabilities",
    "greet",
    "test_custom_header",
]
OTHERS += ["test_trigger_tool_change", "test_trigger_prompt_change"]
SCHEMAS: dict[str, Json] = {
    "test_custom_header": {"properties": {"region": {"type": "string", "x-mcp-header": "Region"}}},
    "json_schema_2020_12_tool": {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"address": {"$anchor": "addressDef", "type": "object", "properties": {"city": STRING}}},
        "properties": {"address": {"$ref": "#/$defs/address"}, "phone": STRING, "email": STRING},
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"required": ["address"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": False,
    },
}
RESOURCES: dict[str, Json] = {
    "test://static-text": {
        "mimeType": "text/plain",
        "text": "This is the content of the static text resource.",
    },
    "test://static-binary": {"mimeType": "image/png", "blob": PIXEL},
    "test://watched-resource": {"mimeType": "text/plain", "text": "Watched."},
}
PROMPTS = ["test_simple_prompt", "test_prompt_with_arguments", "test_prompt_with_embedded_resource"]
PROMPTS += ["test_prompt_with_image", "test_input_required_result_prompt"]


@dataclass
class Task:
    ends_at: float
    # Its members once it has ended.
    ending: Json
    needs: Json = field(default_factory=dict)
    id: str = field(default_factory=secrets.token_hex)

    def brief(self) -> Json:
        times = dict.fromkeys(["createdAt", "lastUpdatedAt"], "2026-07-28T00:00:00Z")
        return {"taskId": self.id, "status": "working", "ttlMs": 600_000, "pollIntervalMs": 100, **times}

    def detail(self) -> Json:
        if self.needs:
            return self.brief() | {"status": "input_required", "inputRequests": self.needs}
        return self.brief() | (self.ending if time.monotonic() >= self.ends_at else {})


def completed(result: Json) -> Json:
    return {"status": "completed", "result": {"resultType": "complete", **result}}


def has_tasks(call: Call) -> bool:
    return TASKS in call.meta.get(CAPABILITIES, {}).get("extensions", {})


def need_tasks(call: Call) -> None:
    if not has_tasks(call):
        raise Fault(-32021, "It needs tasks", {"requiredCapabilities": {"extensions": {TASKS: {}}}})


class Conformant(Server):
    capabilities: ClassVar[Json] = {
        "tools": {"listChanged": True},
        "prompts": {"listChanged": True},
        "resources": {"subscribe": True, "listChanged": True},
        "logging": {},
        "completions": {},
    }
    streams_results = True

    def __init__(self) -> None:
        super().__init__()
        self.tools, self.prompts = [*RESULTS, *QUESTIONS, *ROUNDS, *JOBS, *OTHERS], list(PROMPTS)
        self.states: dict[str, int] = {}
        self.tasks: dict[str, Task] = {}

    def handle(self, call: Call) -> Json | None:
        match call.method:
            case "tools/list":
                schemas = {name: {"type": "object"} | SCHEMAS.get(name, {}) for name in self.tools}
                return {
                    "tools": [{"name": n, "description": n, "inputSchema": s} for n, s in schemas.items()]
                }
            case "tools/call":
                return self.call(call, call.params["name"])
            case "resources/list":
                return {"resources": [{"uri": uri, "name": uri, "description": uri} for uri in RESOURCES]}
            case "resources/templates/list":
                return {"resourceTemplates": [{"uriTemplate": "test://template/{id}/data", "name": "data"}]}
            case "resources/read":
                return self.read(call.params["uri"])
            case "prompts/list":
                return {"prompts": [{"name": name, "description": name} for name in self.prompts]}
            case "prompts/get":
                return self.prompt(call)
            case "completion/complete":
                return {"completion": {"values": ["paris"], "total": 1, "hasMore": False}}
            case "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe" if not call.is_modern:
                return {}
            case "tasks/get" | "tasks/update" | "tasks/cancel" if call.is_modern:
                return self.about_task(call)
        return super().handle(call)

    def read(self, uri: str) -> Json:
        if uri in RESOURCES:
            return {"contents": [{"uri": uri, **RESOURCES[uri]}]}
        if found := re.fullmatch("test://template/(.+)/data", uri):
            return {"contents": [{"uri": uri, "text": json.dumps({"id": found[1]})}]}
        raise Fault(-32602, "No such resource", {"uri": uri})

    def prompt(self, call: Call) -> Json:
        content = words(f"The arguments are {call.arguments}.")
        match call.params["name"]:
            case "test_prompt_with_embedded_resource":
                content = embedded(call.arguments["resourceUri"])
            case "test_prompt_with_image":
                content = IMAGE
            case "test_input_required_result_prompt" if "inputResponses" not in call.params:
                return {
                    "resultType": "input_required",
                    "inputRequests": {"user_context": form(context=STRING)},
                }
        return {"messages": [{"role": "user", "content": content}]}

    def call(self, call: Call, name: str) -> Json | None:
        if name not in self.tools:
            raise Fault(-32602, "Unknown tool")
        if name in QUESTIONS:
            return text(json.dumps(call.ask(**QUESTIONS[name])["result"]))
        if name in ROUNDS:
            return self.round(call, name)
        if name in JOBS:
            return self.job(call, name)
        declared = call.meta.get(CAPABILITIES, {})
        match name:
            case "test_tool_with_logging" | "test_logging_tool":
                is_wanted = not call.is_modern or "io.modelcontextprotocol/logLevel" in call.meta
                for step in ["started", "working", "done"] if is_wanted else []:
                    call.notify("message", level="info", data=step)
                    time.sleep(0.05)
            case "test_tool_with_progress":
                for progress in [0, 50, 100]:
                    call.progress(progress, 100)
                    time.sleep(0.05)
            case "test_reconnection" if call.http:
                return call.http.break_off({"jsonrpc": "2.0", "id": call.id, "result": text("Done.")})
            case "test_missing_capability" if "sampling" not in declared:
                raise Fault(-32021, "It needs sampling", {"requiredCapabilities": {"sampling": {}}})
            case "test_input_required_result_capabilities":
                asked = {
                    key: one
                    for key, one in [("sampling", SAMPLING), ("elicitation", NAME)]
                    if key in declared
                }
                return {"resultType": "input_required", "inputRequests": asked}
            case "greet":
                return text(f"Hello, {call.arguments.get('name')}!")
            case "test_custom_header" if call.http and call.is_modern:
                if call.http.header("Mcp-Param-Region") != call.arguments.get("region"):
                    raise Fault(-32020, "A header differs from the body")
            case "test_trigger_tool_change":
                self.tools.append(f"added_{len(self.tools)}")
                self.announce("tools")
            case "test_trigger_prompt_change":
                self.prompts.append(f"added_{len(self.prompts)}")
                self.announce("prompts")
        return RESULTS.get(name, text("Done."))

    def round(self, call: Call, name: str) -> Json:
        state, answers = call.params.get("requestState"), call.params.get("inputResponses", {})
        if state is not None and state not in self.states:
            raise Fault(-32602, "The state is not this server's")
        if not isinstance(answers, dict) or not all(isinstance(one, dict) for one in answers.values()):
            raise Fault(-32602, "The responses are malformed")
        number = self.states.get(state, 0)
        number += answers.keys() >= ROUNDS[name][number].keys()
        if number < len(ROUNDS[name]):
            self.states[state := secrets.token_hex()] = number
            kept = {} if name in STATELESS else {"requestState": state}
            return {"resultType": "input_required", "inputRequests": ROUNDS[name][number], **kept}
        result = text(f"state-ok: {json.dumps(answers)}")
        return self.begin(Task(0, completed(result))) if name == "test_tool_with_task" else result

    def job(self, call: Call, name: str) -> Json:
        task = Task(time.monotonic() + call.arguments.get("seconds", 0), completed(text("Done.")))
        match name:
            case "failing_job":
                need_tasks(call)
                task.ending = completed(text("It failed.", isError=True))
            case "protocol_error_job":
                task.ending = {"status": "failed", "error": {"code": -32603, "message": "It broke"}}
            case "confirm_delete":
                task.needs = {"confirm": form(confirm={"type": "boolean"})}
            case "multi_input":
                task.needs = {"name": NAME, "confirm": form(confirm={"type": "boolean"})}
        return self.begin(task) if has_tasks(call) else text("Done.")

    def begin(self, task: Task) -> Json:
        self.tasks[task.id] = task
        return {"resultType": "task", **task.brief()}

    def about_task(self, call: Call) -> Json:
        need_tasks(call)
        if not (task := self.tasks.get(call.params.get("taskId", ""))):
            raise Fault(-32602, "No such task")
        if call.method == "tasks/get":
            return task.detail()
        if call.method == "tasks/update":
            task.needs = {
                key: one for key, one in task.needs.items() if key not in call.params["inputResponses"]
            }
        elif task.detail()["status"] in ("working", "input_required"):
            task.ends_at, task.ending, task.needs = 0, {"status": "cancelled"}, {}
        return {}


if __name__ == "__main__":
    Conformant().serve_stdio()
    os._exit(0)
