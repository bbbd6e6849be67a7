"""Draws docs/tpch.svg from the table of TPC-H times in docs/benchmarks.md."""

import math
import re
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"
LEFT, TOP, HEIGHT, STEP, GRID_MS = 40, 40, 220, 32, 5


def draw(page: str) -> str:
    times = {name: float(ms) for name, ms in re.findall(r"^\| (Q\d+) \| ([\d.]+) \|", page, re.MULTILINE)}
    most = GRID_MS * math.ceil(max(times.values()) / GRID_MS)
    right, bottom = LEFT + STEP * len(times), TOP + HEIGHT
    title = f"TPC-H at scale 100 on one H100: milliseconds at a Flight client, {sum(times.values()):.0f} in all"
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {right + 10} {bottom + 30}" role="img"'
        ' font-family="sans-serif" font-size="11" fill="#222">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LEFT}" y="20" font-size="14">{title}</text>',
    ]
    for ms in range(0, most + 1, GRID_MS):
        y = bottom - HEIGHT * ms / most
        parts.append(f'<path d="M{LEFT} {y:.1f}H{right}" stroke="#ddd"/>')
        parts.append(f'<text x="{LEFT - 6}" y="{y + 4:.1f}" text-anchor="end">{ms}</text>')
    for i, (name, time) in enumerate(times.items()):
        x, tall = LEFT + STEP * i + STEP // 2, HEIGHT * time / most
        parts.append(f'<path d="M{x} {bottom}v-{tall:.1f}" stroke="#2b6cb0" stroke-width="{STEP - 10}"/>')
        parts.append(f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{name}</text>')
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    (DOCS / "tpch.svg").write_text(draw((DOCS / "benchmarks.md").read_text()))
