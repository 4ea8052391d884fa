"""A benchmark's results, as a table and as JSON."""

import json
from dataclasses import asdict, dataclass


@dataclass
class Row:
    """`at_most` bounds the ratio to the baseline, or with no baseline the value itself."""

    measure: str
    value: float | None = None
    unit: str = ""
    against: str = ""
    baseline: float | None = None
    at_most: float | None = None
    skipped: str = ""

    @property
    def ratio(self):
        return None if self.baseline is None else self.value / self.baseline

    @property
    def reached(self):
        if self.at_most is None or self.skipped:
            return None
        return (self.value if self.baseline is None else self.ratio) <= self.at_most


def timed(measure, seconds, against="", baseline_seconds=None, at_most=None):
    baseline = None if baseline_seconds is None else baseline_seconds * 1000
    return Row(measure, seconds * 1000, "ms", against, baseline, at_most)


def amount(value, unit):
    return f"{value:,.0f} {unit}" if abs(value) >= 100 else f"{value:.3g} {unit}"


def times(ratio):
    return f"1/{1 / ratio:,.3g}" if 0.001 < ratio < 0.5 else f"{ratio:.3g}x"


def cells(row):
    if row.skipped:
        return [row.measure, "", row.against, "", "", "", f"skipped: {row.skipped}"]
    compared = row.baseline is not None
    reach = ""
    if row.at_most is not None:
        reach = times(row.at_most) if compared else amount(row.at_most, row.unit)
    return [
        row.measure,
        amount(row.value, row.unit),
        row.against,
        amount(row.baseline, row.unit) if compared else "",
        times(row.ratio) if compared else "",
        reach,
        {True: "reached", False: "MISSED", None: ""}[row.reached],
    ]


def as_table(rows):
    lines = [["Measure", "Transom", "Against", "", "Ratio", "At most", ""], *map(cells, rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def as_json(machine, rows):
    described = [{**asdict(row), "ratio": row.ratio, "reached": row.reached} for row in rows]
    return json.dumps({"machine": machine, "rows": described})
