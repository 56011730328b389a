"""Fails unless docs/limits.md has every limit of the code, with its value, and no other."""

import math
import re
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
MODULES = {
    "crates/sayso-policy/src/limits.rs": "",
    "crates/sayso/src/limits/mod.rs": "",
    "crates/sayso/src/limits/http.rs": "http::",
    "crates/sayso/src/limits/gateway.rs": "gateway::",
}
UNITS = {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "ms": 0.001, "min": 60, "h": 3600, "days": 86400}
FACTORS = {"MINUTE": 60, "from_millis": 0.001, "from_secs": 1, "saturating_mul": 1}


def value(source: str) -> float:
    """Of a product of numbers, shifts and durations. A duration is in seconds."""
    source = re.sub(r"<< (\d+)", lambda shift: f"* {2 ** int(shift[1])}", source)
    words = re.findall(r"[^\s*().]+", re.sub(r"(\w+::)+", "", source))
    return math.prod(FACTORS.get(word) or int(word) for word in words)


def in_code() -> dict[str, float]:
    return {
        prefix + name: value(source)
        for path, prefix in MODULES.items()
        for name, source in re.findall(r"pub const (\w+):[^=]+=([^;]+);", (ROOT / path).read_text())
    }


def in_docs() -> dict[str, float]:
    """A row's first numbers are those of its names, in order."""
    stated: dict[str, float] = {}
    rows = re.findall(r"^\|[^|]+\|([^|]+)\|( `[^|]+)\|$", (ROOT / "docs/limits.md").read_text(), re.MULTILINE)
    for limit, names in rows:
        amounts = re.findall(r"(\d+(?:,\d{3})*) ?([A-Za-z]*)", limit)
        numbers = [int(digits.replace(",", "")) * UNITS.get(unit, 1) for digits, unit in amounts]
        stated.update(zip(re.findall(r"`(.+?)`", names), numbers, strict=False))
    return stated


def main() -> None:
    code, docs = in_code(), in_docs()
    wrong = [
        f"{name} is {code.get(name, 'missing')} in the code, and {docs.get(name, 'missing')} in docs/limits.md"
        for name in sorted(code | docs)
        if not math.isclose(code.get(name, math.nan), docs.get(name, math.nan))
    ]
    if wrong or not code:
        sys.exit("\n".join(wrong))
    print(f"{len(code)} limits are as documented")


if __name__ == "__main__":
    main()
