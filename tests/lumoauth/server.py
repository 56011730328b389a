"""A `sayso serve` of the test's own on loopback, and LumoAuth's clients pointed at it."""

import json
import os
import secrets
import subprocess
from pathlib import Path
from typing import Any

import lumoauth_api_client
import requests
from lumoauth import LumoAuth, LumoAuthAgent

ORG = "acme"
PATIENCE = 60


class Server:
    """`policy` is a policy file's YAML, without `org:`. `admin` is the admin's token."""

    def __init__(self, folder: Path, policy: str, *flags: str) -> None:
        self.folder, self.org, self.admin = folder, ORG, secrets.token_hex(16)
        self.prefix = f"/orgs/{ORG}/api/v1"
        file = self._write("sayso.yaml", policy)
        command = ["serve", "--json", "--listen", "127.0.0.1:0", "--policy", file, "--data", folder / "data"]
        with open(folder / "log", "w") as log:
            self.process = subprocess.Popen(
                [os.environ["SAYSO_BIN"], *command, *flags],
                env={"SAYSO_ADMIN_TOKEN": self.admin},
                stdout=subprocess.PIPE,
                stderr=log,
            )
        assert self.process.stdout
        started = self.process.stdout.readline()
        assert started, self.log()
        self.url: str = json.loads(started)["url"]

    def stop(self) -> None:
        self.process.terminate()
        self.process.communicate(timeout=PATIENCE)

    def log(self) -> str:
        return (self.folder / "log").read_text()

    def _write(self, name: str, policy: str) -> Path:
        (self.folder / name).write_text(f"org: {ORG}\n{policy}")
        return self.folder / name

    def run(self, *arguments: str | Path, token: str | None = None) -> subprocess.CompletedProcess[str]:
        """Runs the CLI against this server, as the admin unless a token is given."""
        return subprocess.run(
            [os.environ["SAYSO_BIN"], *arguments],
            env={"SAYSO_URL": self.url, "SAYSO_TOKEN": token or self.admin},
            capture_output=True,
            check=False,
            text=True,
            timeout=PATIENCE,
        )

    def cli(self, *arguments: str | Path) -> str:
        """What a command that must succeed prints."""
        done = self.run(*arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def apply(self, policy: str) -> None:
        self.cli("apply", self._write("next.yaml", policy))

    def call(self, method: str, path: str, token: str | None = None, **options: Any) -> requests.Response:
        """A raw request, with `requests`' options. A path with no leading `/` is under the organization."""
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        url = self.url + (path if path.startswith("/") else f"{self.prefix}/{path}")
        headers |= options.pop("headers", {})
        return requests.request(method, url, headers=headers, timeout=PATIENCE, **options)

    def administer(self, method: str, path: str, body: Any = None) -> Any:
        """The answer to an admin's request that must succeed."""
        answer = self.call(method, path, self.admin, json=body)
        assert answer.ok, answer.text
        return answer.json()

    def token(self, subject: str, *scopes: str) -> str:
        """A new key for `agent:ID` or `user:ID`."""
        return self.administer("POST", "/api/v1/tokens", {"subject": subject, "scopes": scopes})["token"]

    def audit(self, event: str) -> list[dict[str, Any]]:
        """The latest audit entries of one type, newest first."""
        return self.administer("GET", f"admin/audit-logs?action={event}&limit=100")["data"]

    def sdk(self, token: str | None = None, *, api_key: str | None = None) -> LumoAuth:
        return LumoAuth(base_url=self.url, org_id=self.org, token_provider=lambda: token, api_key=api_key)

    def agent(self, client_id: str, client_secret: str) -> LumoAuthAgent:
        return LumoAuthAgent(self.url, self.org, client_id, client_secret)

    def generated(self, token: str | None = None, **settings: Any) -> lumoauth_api_client.ApiClient:
        """`settings` are those of its `Configuration`, such as `api_key={"ApiKeyAuth": key}`."""
        configuration = lumoauth_api_client.Configuration(host=self.url, access_token=token, **settings)
        return lumoauth_api_client.ApiClient(configuration)
