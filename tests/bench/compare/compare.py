"""Runs each benchmark on executord and its peers, and prints medians, spread and ratios as Markdown."""
import argparse
from collections.abc import Callable
from pathlib import Path

import batches
import commands
import programs
import report
import service
from measurement import Comparison, Results

GROUPS: dict[str, Callable[[int], Results]] = {
    "library": programs.measure_library,
    "commands": commands.measure_commands,
    "batches": batches.measure_batches,
    "calls": programs.measure_calls,
    "store": programs.measure_store,
    "service": service.measure_service,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"{', '.join(GROUPS)}; all by default")
    parser.add_argument("--rounds", type=int, default=3, help="samples per implementation")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"invalid GROUP '{unknown.pop()}': expected one of {', '.join(GROUPS)}")

    comparisons = []
    for group in options.groups or GROUPS:
        for index, result in enumerate(GROUPS[group](options.rounds)):
            if index == 0:
                print(f"\n## {group.capitalize()}\n\n{report.format_header(result)}")
            print(report.format_row(result), flush=True)
            if isinstance(result, Comparison):
                comparisons.append(result)
    if options.chart:
        options.chart.write_text(report.render_chart(comparisons))


if __name__ == "__main__":
    main()
