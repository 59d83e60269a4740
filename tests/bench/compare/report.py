"""Formats results as Markdown tables and as an SVG chart."""
import html
import math

from measurement import Comparison, Measurement


def format_number(number: float) -> str:
    """Rounds to three significant digits."""
    return f"{float(f'{number:.3g}'):,g}"


def format_quantity(value: float, unit: str = "s") -> str:
    if unit != "s":
        return f"{format_number(value)} {unit}".strip()
    scale, name = next(pair for pair in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (0, "ns")) if value >= pair[0])
    return f"{format_number(value / (scale or 1e-9))} {name}"


def format_samples(comparison: Comparison, implementation: str) -> str:
    """Formats the median, and half the range as a percentage of the median."""
    samples = comparison.samples[implementation]
    if not samples:
        return "not run"
    median = comparison.get_median(implementation)
    spread = (max(samples) - min(samples)) / 2 / median
    return format_quantity(median) + (f" ±{spread:.0%}" if len(samples) > 1 else "")


def format_header(result: Comparison | Measurement) -> str:
    if isinstance(result, Measurement):
        return "| Measurement | Value |\n|---|---|"
    return f"| Workload | {result.subject} | Peers | Ratio |\n|---|---|---|---|"


def format_row(result: Comparison | Measurement) -> str:
    if isinstance(result, Measurement):
        return f"| {result.title} | {format_quantity(result.value, result.unit)} |"

    peers = ", ".join(f"{name} {format_samples(result, name)}" for name in result.samples
                      if name != result.subject)
    ratio = f"{result.ratio:.2f}×" if result.ratio else ""
    return f"| {result.title} | {format_samples(result, result.subject)} | {peers} | {ratio} |"


def ratio_to_x(ratio: float) -> float:
    return round(560 + 52 * math.log2(ratio), 1)


def render_chart(comparisons: list[Comparison]) -> str:
    """Draws each charted ratio as a bar from 1×, on a logarithmic scale."""
    rows = [(item, item.ratio) for item in comparisons if item.ratio and item.is_charted]
    height = 50 + 26 * len(rows)

    elements = [f'<svg xmlns="http://www.w3.org/2000/svg" width="940" height="{height}" '
                'font-family="sans-serif" font-size="13">',
                '<rect width="100%" height="100%" fill="white"/>',
                '<text x="10" y="20" font-weight="bold">Speedup over the peer in parentheses</text>']
    for ratio in (0.5, 1, 2, 4, 8, 16, 32):
        x = ratio_to_x(ratio)
        elements += [f'<path d="M{x} 28V{height - 8}" stroke="{"#555" if ratio == 1 else "#ddd"}"/>',
                     f'<text x="{x}" y="20" text-anchor="middle">{ratio}×</text>']
    for index, (item, ratio) in enumerate(rows):
        y = 50 + 26 * index
        label = html.escape(f"{item.title.replace('`', '')} ({item.baseline})")
        elements += [
            f'<text x="10" y="{y + 4}">{label}</text>',
            f'<path d="M{ratio_to_x(1)} {y}H{ratio_to_x(ratio)}" stroke="#2a7f62" stroke-width="16"/>',
            f'<text x="{ratio_to_x(max(ratio, 1)) + 8}" y="{y + 4}">{ratio:.2f}×</text>']
    return "\n".join([*elements, "</svg>\n"])
