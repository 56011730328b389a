"""Prints a Markdown page's code as one bash script, for `check` to run. docs/testing.md has the rules."""

import re
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

BLOCK = re.compile(
    r"(?:^<!-- not run: ([^\n]*) -->\s*)?^```(\w*)[^\n]*\n(.*?)^```$", re.DOTALL | re.MULTILINE
)
FILE_NAME = re.compile(r"(?:#|//) (\S+\.\w+)\n")
# The tests themselves, and builds, which scripts/check-install and the Rust tests cover.
ELSEWHERE = re.compile(
    r"(cargo|\.ci/run|scripts/(test|lint|check-install)|\S+/(suite|walkthrough\.sh))(\s|$)"
)
PROGRAMS = {"python": "page.py", "ts": "page.ts"}


def shell(line: str) -> str:
    """A line as a reader would type it, with the test's own server and values."""
    if ELSEWHERE.match(line):
        return f"note {shlex.quote('not run here: ' + line.split('#')[0].strip())}"
    if blank := re.match(r"export (\w+)=\S*…", line):
        return f"fill_in {blank[1]}"
    line = re.sub(r"^sayso serve\b", "serve_here", line)
    return line.replace("http://127.0.0.1:7296", "${SAYSO_URL}").replace("ACTION_ID", '"$(newest_action)"')


def transcript(text: str) -> Iterator[str]:
    """Each `$` command must print the lines below it, where `…` stands for any text."""
    for command, output in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        pattern = re.sub(r"[][*?\\()]", r"\\\g<0>", output.strip()).replace("…", "*")
        yield f"printed=$({shell(command)}\n)"
        yield f'expect {shlex.quote(command)} {shlex.quote(pattern)} "$printed"'


def script(page: str) -> Iterator[str]:
    programs: dict[str, str] = {}
    for reason, language, text in BLOCK.findall(page):
        if reason:
            yield f"note {shlex.quote('not run: ' + reason)}"
        elif language == "sh":
            yield from map(shell, text.splitlines())
        elif language == "console":
            yield from transcript(text)
        elif name := FILE_NAME.match(text):
            yield f"printf %s {shlex.quote(text)} >{shlex.quote(name[1])}"
        elif language == "yaml":
            yield f"loads {shlex.quote(text)}"
        elif language in PROGRAMS:
            programs[language] = programs.get(language, "") + text
    for language, text in programs.items():
        yield f"printf %s {shlex.quote(text)} >{PROGRAMS[language]}"
        yield f"run_{language} {PROGRAMS[language]}"


if __name__ == "__main__":
    lines = list(script(Path(sys.argv[1]).read_text(encoding="utf-8")))
    print(*lines, sep="\n")
    sys.exit(None if lines else f"{sys.argv[1]} has no code")
