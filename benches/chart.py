"""The benchmark's leads as a bar chart."""

import math
from html import escape

ROW, LABELS, BARS = 22, 190, 440


def draw(title: str, leads: list[tuple[str, float]]) -> str:
    step = 10 * math.ceil(max(lead for _, lead in leads) / 50)
    scale, height = BARS / (5 * step), ROW * (len(leads) + 3)
    parts = [f'<text x="12" y="{ROW}" font-weight="bold">{escape(title)}</text>']
    for tick in range(0, 6 * step, step):
        x = LABELS + tick * scale
        parts.append(f'<path d="M{x:.0f} {1.6 * ROW:.0f}V{height - ROW}" stroke="#ddd"/>')
        parts.append(f'<text x="{x:.0f}" y="{height - 7}" text-anchor="middle" fill="#666">{tick}x</text>')
    for row, (name, lead) in enumerate(sorted(leads, key=lambda pair: -pair[1])):
        y, width = ROW * (row + 2), lead * scale
        parts.append(f'<text x="{LABELS - 8}" y="{y + 10}" text-anchor="end">{escape(name)}</text>')
        parts.append(f'<rect x="{LABELS}" y="{y - 2}" width="{width:.0f}" height="15" fill="#2a7ab0"/>')
        parts.append(f'<text x="{LABELS + width + 5:.0f}" y="{y + 10}">{lead:.0f}x</text>')
    size = f'width="{LABELS + BARS + 50}" height="{height}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12" fill="#222">'
    return "\n".join([head, f'<rect {size} fill="#fff"/>', *parts, "</svg>\n"])
