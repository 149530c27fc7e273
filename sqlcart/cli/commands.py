"""The commands."""

import shlex
import sys
from typing import Any

import click

from sqlcart import api, outputs, tables
from sqlcart.cli import flags, printing, screens
from sqlcart.cli.flags import flags_of, given, take
from sqlcart.errors import SqlcartError
from sqlcart.file_options import FileOptions
from sqlcart.model import Model
from sqlcart.options import Inspection, Options, Session
from sqlcart.report import say
lazy from sqlcart.inspection import why_empty

_NEXT = ("inspect finalgini --node 1", "predict --table NEW_ROWS --into SCORED", "export --format html --out tree.html")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="sqlcart")
def sqlcart() -> None:
    """Exact CART decision trees, trained inside the database that holds the data.

    Example: sqlcart fit --table weather --target play
    """


def _load(model: str | None, db: str, values: dict[str, Any]) -> Model:
    return api.load(model, db=db, **take(values, Session))


def _notice(text: str) -> None:
    if not click.get_current_context().params["quiet"]:
        sys.stdout.flush()  # so that it follows the result, where both go to one place
        say(text)


def _say_where_kept(model: Model, stored: bool, save: str | None) -> None:
    """And what to run next, with the flags that will find the model again."""
    if not (stored or save):
        return
    context, name = click.get_current_context(), model.name
    words = ["--model", name if stored else str(save)]
    if context.get_parameter_source("db") == click.core.ParameterSource.COMMANDLINE:
        words += ["--db", "URL" if "://" in context.params["db"] else context.params["db"]]  # it may hold a password
    if context.params["schema"]:
        words += ["--schema", context.params["schema"]]
    kept = [f"Stored as {name}, with {name}_classgini, _finalgini, _nodes and more."] if stored else []
    kept += [f"Saved {save}."] if save else []
    _notice(f"\n{' '.join(kept)} Next:" + "".join(f"\n  sqlcart {command} {shlex.join(words)}" for command in _NEXT))


@sqlcart.command()
@flags.data
@click.option("--target", required=True, metavar="COLUMN", help="The column or SQL expression to predict.")
@click.option("--save", metavar="FILE", help="Also write the model to this JSON file.")
@flags_of(Options)
@flags_of(FileOptions)
@flags.database
def fit(table: str | None, target: str, save: str | None, db: str, **values: Any) -> None:
    """Grow a tree, print it, and store it with its Gini tables.

    Example: sqlcart fit --table weather --target play
    """
    if save is not None:
        outputs.check_destination(save, [table, db, values["validation"]], values["query"])
    model = api.fit(table, target, db=db, **given(values))
    if save:
        model.save(save)
    printing.print_text(str(model))
    _say_where_kept(model, values["store"] is not False, save)


@sqlcart.command()
@click.argument("what", metavar="|".join([*tables.NAMES, "rows"]))
@flags.model
@flags_of(Inspection)
@flags.table_format()
@flags.database
def inspect(what: str, model: str | None, format: str, db: str, **values: Any) -> None:
    """Print one of a model's tables, or a node's training rows.

    Example: sqlcart inspect finalgini --node 1
    """
    loaded, request, most = _load(model, db, values), given(values), values["limit"]
    if format == "table":
        request.setdefault("limit", printing.SCREEN_ROWS + 1)
    with loaded.stream_table(what, **request) as (columns, rows):
        if what == "rows" or format != "table":
            printing.print_rows(columns, rows, format, most)
        elif listed := list(rows):
            screens.print_model_table(loaded.fitted, what, tables.Table(columns, listed), most)
        else:
            _notice(why_empty(loaded.fitted, what, Inspection(**request)))


@sqlcart.command()
@flags.data
@flags.model
@click.option("--into", metavar="NEW_TABLE", help="Make this table of the rows and their predictions.")
@click.option("--view", is_flag=True, help="Make --into a view, which scores the rows as they change.")
@click.option("--replace", is_flag=True, help="Let --into replace a table or view of that name.")
@click.option("--out", metavar="FILE", help="Write a CSV, TSV or Parquet file.")
@click.option("--proba", is_flag=True, help="Add each class's probability.")
@flags.table_format(None, "How to print the rows.  [default: table on a terminal, else csv]")
@flags_of(FileOptions)
@flags.database
def predict(table: str | None, model: str | None, format: str | None, db: str, **values: Any) -> None:
    """Score rows in the database. With neither --into nor --out, print them.

    Example: sqlcart predict --table weather --into weather_scored --proba
    """
    loaded, destination = _load(model, db, values), values["into"] if values["out"] is None else values["out"]
    if destination is not None or values["view"]:
        if format == "json":
            raise SqlcartError("--format is for printed rows. The name after --out says what kind of file to write.")
        loaded.predict(table, **given(values))
        _notice(f"Wrote the predictions to {destination}.")
        return
    del values["view"], values["replace"]
    format = format or ("table" if sys.stdout.isatty() else "csv")
    limit = printing.SCREEN_ROWS + 1 if format == "table" else None
    with loaded.stream_predictions(table, limit=limit, **given(values)) as (columns, rows):
        printing.print_rows(columns, rows, format)


@sqlcart.command()
@flags.data
@flags.model
@click.option("--show", type=click.Choice(["metrics", "confusion", "leaves"]), help="Print only this table.")
@flags.table_format()
@flags_of(FileOptions)
@flags.database
def evaluate(table: str | None, model: str | None, show: str | None, format: str, db: str, **values: Any) -> None:
    """Measure a model on rows whose target is known, beside the baseline of no split.

    Example: sqlcart evaluate --table weather
    """
    loaded = _load(model, db, values)
    if show == "confusion" and not loaded.classes:
        raise SqlcartError("Only a classification tree has a confusion matrix.")
    result = loaded.evaluate(table, **given(values))
    if show or format == "csv":
        columns, rows = result.tables[show or "metrics"]
        printing.print_rows(columns, rows, format, len(rows))
    elif format == "json":
        details = {
            name: [printing.record(columns, row) for row in rows]
            for name, (columns, rows) in result.tables.items()
            if name != "metrics"
        }
        printing.print_data([printing.to_json(result | details), "\n"])
    else:
        screens.print_evaluation(result)


@sqlcart.command()
@flags.data
@click.option("--where", required=True, metavar="CONDITION", help="A SQL condition that picks the rows.")
@click.option("--limit", type=int, metavar="N", help="At most this many rows.  [default: 5]")
@flags.model
@flags_of(FileOptions)
@flags.database
def explain(table: str | None, model: str | None, db: str, **values: Any) -> None:
    """Show a row's path through the tree, in plain conditions.

    Example: sqlcart explain --table weather --where "outlook = 'sunny' AND temperature = 'cool'"
    """
    printing.print_text(_load(model, db, values).explain(table, **given(values)))


@sqlcart.command()
@flags.model
@flags_of(Options, "cp", "max_leaves", "validation")
@click.option("--name", metavar="NAME", help="Store the result under this name, and leave the model as it is.")
@click.option("--save", metavar="FILE", help="Write the result to this JSON file.")
@flags_of(Options, "store")
@flags_of(FileOptions)
@flags.database
def prune(model: str | None, save: str | None, db: str, **values: Any) -> None:
    """Prune a model afresh, smaller or larger, from the whole tree that it keeps.

    The result is stored in the model's place or under --name. With --save alone, it goes only to that file.

    Example: sqlcart prune --max-leaves 3 --name small
    """
    if save is not None:
        outputs.check_destination(save, [db, values["validation"]])
    if values["store"] is None:
        values["store"] = save is None or values["name"] is not None
    pruned = _load(model, db, values).prune(**given(values))
    if save:
        pruned.save(save)
    printing.print_text(str(pruned))
    _say_where_kept(pruned, values["store"], save)


@sqlcart.command()
@flags.model
@click.option("--format", default="text", metavar="text|rules|sql|json|dot|svg|html", help="[default: text]")
@click.option("--dialect", metavar="NAME", help="The SQL dialect.  [default: that of the fit's database]")
@click.option("--output", metavar="NAME", help="What the SQL gives: prediction, leaf or probability_<class>.")
@click.option("--out", metavar="FILE", help="Write this file, not standard output.")
@flags.database
def export(model: str | None, format: str, out: str | None, db: str, **values: Any) -> None:
    """Write a model as text, rules, a SQL expression, JSON, a picture or a report.

    Example: sqlcart export --format sql --dialect postgresql
    """
    if out is not None and format != "json":
        outputs.check_destination(out, [model])
    content = _load(model, db, values).export(format, out, **given(values))
    if out is not None:
        _notice(f"Wrote {out}.")
    elif format in ("text", "rules"):
        printing.print_text(content)
    else:
        printing.print_data([content])


@sqlcart.command()
@flags.table_format()
@flags.database
def models(format: str, db: str, **values: Any) -> None:
    """List the stored models.

    Example: sqlcart models
    """
    columns, rows = api.listing(db, **given(values))
    if rows or format != "table":
        printing.print_rows(columns, rows, format, len(rows))
    else:
        _notice("No model is stored. Try: sqlcart fit --table weather --target play")


@sqlcart.command()
@click.argument("name")
@flags.database
def drop(name: str, db: str, **values: Any) -> None:
    """Remove a stored model and its tables.

    Example: sqlcart drop weather_play
    """
    api.drop(name, db=db, **given(values))
    _notice(f"Dropped {name}.")
