"""Calls to the server at SAYSO_URL, each checked against the description that it serves."""

import os
import re
from dataclasses import dataclass
from typing import Any

import requests
from jsonschema import Draft202012Validator

URL, ADMIN = os.environ["SAYSO_URL"], os.environ["SAYSO_TOKEN"]
ORG = "acme"
FORM = "application/x-www-form-urlencoded"
PATIENCE = 60


@dataclass
class Call:
    route: str
    token: str
    path: dict[str, Any]
    body: Any
    status: int


class Api:
    def __init__(self) -> None:
        self.http = requests.Session()
        self.document: dict[str, Any] = self.http.get(f"{URL}/openapi.json", timeout=PATIENCE).json()
        self.operations: dict[str, dict[str, Any]] = {
            f"{method.upper()} {path}": operation
            for path, methods in self.document["paths"].items()
            for method, operation in methods.items()
        }
        self.calls: list[Call] = []

    def __call__(
        self, token: str, route: str, body: Any = None, /, *, refused: bool = False, **parameters: Any
    ) -> Any:
        """`route` is a method and a path's template, where `~` is the organization's prefix."""
        route = route.replace("~", "/orgs/{slug}/api/v1")
        (method, template), operation = route.split(), self.operations[route]
        parameters = ({"slug": ORG} if "{slug}" in template else {}) | parameters
        described = {parameter["name"]: parameter for parameter in operation.get("parameters", [])}
        for name, value in parameters.items():
            self.check(route, described[name]["schema"], value)
        path = {name: parameters.pop(name) for name in re.findall(r"{(\w+)}", template)}

        sent: dict[str, Any] = {}
        if body is None:
            assert not operation.get("requestBody", {}).get("required"), route
        else:
            [(media_type, content)] = operation["requestBody"]["content"].items()
            self.check(route, content["schema"], body)
            sent = {"data" if media_type == FORM else "json": body}
        assert token or not operation["security"] or {} in operation["security"] or refused, route
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        headers |= {name: parameters.pop(name) for name in [*parameters] if described[name]["in"] == "header"}
        url = URL + template.format(**path)
        reply = self.http.request(method, url, params=parameters, headers=headers, timeout=PATIENCE, **sent)

        assert reply.ok != refused, f"{route}: {reply.status_code} {reply.text}"
        media_type = reply.headers["Content-Type"].split(";")[0]
        answer = reply.json() if re.search(r"[/+]json$", media_type) else reply.text
        content = operation["responses"]["default" if refused else str(reply.status_code)]["content"]
        self.check(route, content[media_type]["schema"], answer)
        self.calls.append(Call(route, token, path, body, reply.status_code))
        return answer

    def check(self, route: str, schema: dict[str, Any], value: Any) -> None:
        whole = {"allOf": [schema], "components": self.document["components"]}
        validator = Draft202012Validator(whole, format_checker=Draft202012Validator.FORMAT_CHECKER)
        errors = [f"{error.json_path}: {error.message}" for error in validator.iter_errors(value)]
        assert not errors, f"{route}: {errors}"

    def unseen(self) -> list[str]:
        """The described answers, other than errors, that no call has had."""
        seen = {(call.route, str(call.status)) for call in self.calls}
        return [
            f"{route} {status}"
            for route, operation in self.operations.items()
            for status in operation["responses"]
            if status != "default" and (route, status) not in seen
        ]
