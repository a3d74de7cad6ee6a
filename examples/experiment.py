"""The options, table and figure handling that the experiment scripts share."""

import argparse
from pathlib import Path
from statistics import fmean, stdev

from matplotlib.figure import Figure


def options(description: str | None, steps: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--steps", type=int, default=steps)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--figure", type=Path, help="where to save the figure (default: SCRIPT.png, here)")
    chosen = parser.parse_args()
    chosen.figure = chosen.figure or Path(Path(parser.prog).stem + ".png")
    return chosen


def panels(rows: int, columns: int, **sharing: str | bool) -> tuple:
    figure = Figure(figsize=(2.5 * columns + 0.6, 2.3 * rows + 0.4), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def print_table(gaps: dict[str, dict[str, list[float]]], title: str = "gap to the best HV") -> None:
    """A Markdown table of means and standard deviations over the seeds."""
    columns = list(next(iter(gaps.values())))
    print(f"\n| {title} |", " | ".join(columns), "|\n|" + "---|" * (1 + len(columns)))
    for name, row in gaps.items():
        cells = [f"{fmean(v):z.3f}" + (f" ± {stdev(v):.3f}" if len(v) > 1 else "") for v in row.values()]
        print(f"| {name} |", " | ".join(cells), "|")


def save(figure: Figure, path: Path) -> None:
    figure.savefig(path, dpi=90)
    print(f"Figure: {path}")
