"""What the gate counted. A release has none of it."""

from lifecourse.assets.report.parts import Table
from lifecourse.assets.report.view import View
from lifecourse.assets.report.wording import count, counted


def checks_table(view: View) -> Table:
    checks = view.table("checks")
    rows = [
        [
            of_table["table"][0],
            "\n".join(
                f"{check}: {n:,}{f' of {out_of:,}' if out_of else ''}, where {allowed:,} may be"
                for _, check, n, allowed, out_of in of_table.rows()
                if n
            ),
            count(of_table.height),
        ]
        for of_table in checks.partition_by("table")
    ]
    caption = f"All {counted(checks.height, 'check')} of {counted(len(rows), 'table')} passed"
    footnote = "A table is published only if it passes all its checks. Some checks let a few faults through."
    return Table(caption, ["Table", "Faults let through", "Checks"], rows, 2, folded=True, footnotes=[footnote])
