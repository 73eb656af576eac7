"""Each tool's time as a multiple of the floor, as an SVG bar chart."""

from html import escape

_LEFT, _WIDTH, _BAR = 280, 400, 17


def chart(ratios: dict[str, dict[str, float]]) -> str:
    scale = _WIDTH / max(ratio for tools in ratios.values() for ratio in tools.values())
    parts, top = (
        ['<text x="12" y="24" font-weight="bold">Time, as a multiple of the floor</text>'],
        42,
    )
    for title, tools in ratios.items():
        parts.append(f'<text x="{_LEFT - 10}" y="{top + 12}" text-anchor="end">{escape(title)}</text>')
        for tool, ratio in tools.items():
            length, fill = ratio * scale, "#0b6bcb" if tool == "copywatch" else "#8a8f98"
            parts.append(
                f'<rect x="{_LEFT}" y="{top}" width="{length:.0f}" height="{_BAR - 2}" fill="{fill}"/>'
            )
            parts.append(f'<text x="{_LEFT + length + 6:.0f}" y="{top + 12}">{ratio:.1f} {tool}</text>')
            top += _BAR
        top += 9
    size = f'viewBox="0 0 {_LEFT + _WIDTH + 120} {top + 6}" width="{_LEFT + _WIDTH + 120}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([head, '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>\n"])
