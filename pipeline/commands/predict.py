"""`lifecourse predict`."""

from pathlib import Path
from typing import Annotated

import typer

from lifecourse.startup import importing


def predict(
    model: Annotated[Path, typer.Argument(help="A bundle of Delphi or BEHRT, or a ckpt.pt of the Delphi authors.")],
    histories: Annotated[Path, typer.Argument(help="A folder with a file of people and a file of their events.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The Parquet or CSV file to write.")] = Path(
        "risks.parquet"
    ),
    years: Annotated[
        list[float] | None, typer.Option(help="The horizon in years; repeat for several.", show_default="5")
    ] = None,
    at: Annotated[
        str | None,
        typer.Option(help="The day to predict from, as YYYY-MM-DD.", show_default="each person's end of follow-up"),
    ] = None,
    outcome: Annotated[
        list[str] | None, typer.Option(help="A code, death or a named outcome; repeat for several.", show_default="all")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option(help="The kinds of record that the histories hold, such as diagnosis,drug."),
    ] = None,
    source: Annotated[str, typer.Option(help="The layout of the histories, as in a study file.")] = "events",
    setting: Annotated[
        list[str] | None, typer.Option("--set", help="A cohort setting for reading them, such as encoding=cp1252.")
    ] = None,
    futures: Annotated[int, typer.Option(min=1, max=4096, help="Futures drawn per person; more is more exact.")] = 64,
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
    explain: Annotated[
        Path | None, typer.Option(help="Also write to this file which earlier events raise which rates (SHAP).")
    ] = None,
) -> None:
    """Write each person's risk of each disease within some years, or by BEHRT at their next visit."""
    with importing():
        from lifecourse.prediction.files import write_predictions
        from lifecourse.prediction.question import Question, typed_settings

    settings = typed_settings(setting or ())
    question = Question(histories, years or (), at, outcome or (), source, settings, futures, inputs or ())
    for line in write_predictions(model, question, output, explain, device.lower()):
        typer.echo(line)
