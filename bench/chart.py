"""Draws docs/performance.svg from the first table of docs/performance.md."""

import re
from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
ROW = re.compile(r"^\| ([^|]+) \|[^|]+\|[^|]+\| ([\d.]+)x \| ([\d.]+)x", re.MULTILINE)
LEFT, TOP, LINE, PER_TIME, WIDTH = 250, 44, 26, 40, 760


def bar(place: int, work: str, ratio: float, target: float) -> str:
    y, colour = TOP + place * LINE, "#2f6fb3" if ratio >= target else "#c9762b"
    return (
        f'<text x="{LEFT - 10}" y="{y + 13}" text-anchor="end">{escape(work)}</text>'
        f'<rect x="{LEFT}" y="{y}" width="{ratio * PER_TIME:g}" height="18" fill="{colour}"/>'
        f'<rect x="{LEFT + target * PER_TIME - 1:g}" y="{y - 2}" width="2" height="22"/>'
        f'<text x="{LEFT + max(ratio, target) * PER_TIME + 8:g}" y="{y + 13}">{ratio}x</text>\n'
    )


def main() -> None:
    rows = ROW.findall((DOCS / "performance.md").read_text())
    bars = "".join(
        bar(at, work, float(ratio), float(target)) for at, (work, ratio, target) in enumerate(rows)
    )
    (DOCS / "performance.svg").write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{TOP + len(rows) * LINE + 10}" '
        'font-family="sans-serif" font-size="13" fill="#222">\n'
        '<rect width="100%" height="100%" fill="#fff"/>\n'
        f'<text x="{LEFT}" y="24">Times better than the peer. The mark is the target; orange misses it.</text>\n'
        f"{bars}</svg>\n"
    )


if __name__ == "__main__":
    main()
