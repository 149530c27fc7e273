"""Why rows get their predictions: the values that each holds, and the leaf that the database finds for it."""

from typing import Any

from sqlcart import user_sql
from sqlcart.engines import Column
from sqlcart.errors import SqlcartError
from sqlcart.scoring import Scorer, needed
from sqlcart.tree.paths import Explained

_HEADING_COLUMNS = 6


def explain(scorer: Scorer, where: str | None, most: int) -> list[tuple[str, Explained]]:
    """For each row that meets `where`: a heading to know it by, and its way through the model."""
    workspace, source, features = scorer.workspace, scorer.source, needed(scorer.fitted)
    heading = [column for column in source.columns if column.name in source.keys] or source.columns[:_HEADING_COLUMNS]
    number = "NULL" if scorer.fitted.classifies else scorer.expressions.prediction()
    selected = [scorer.place(), number, *map(scorer.key, features), *map(workspace.engine.portable, heading)]
    condition = f" WHERE {user_sql.condition(where, scorer.dialect)}" if where else ""
    rows = workspace.engine.rows(f"{scorer.select(', '.join(selected))}{condition} LIMIT {most + 1}")
    if not rows:
        raise SqlcartError(f"No row of {source.label} meets the condition {where!r}." if where else "There is no row.")
    if len(rows) > most:
        workspace.reporter.notice(f"More rows meet the condition than the {most} shown. --limit shows more.")

    explained = []
    for place, prediction, *cells in rows[:most]:
        keys = zip(features, cells, strict=False)
        values = {feature.name: None if key is None else scorer.value(feature, key) for feature, key in keys}
        known_by = ", ".join(map(_cell, heading, cells[len(features) :], strict=True))
        tree, leaf = (None, None) if place is None else scorer.leaves[place]
        explained.append((f"Row with {known_by}:", Explained(values, tree, leaf, prediction)))
    return explained


def _cell(column: Column, value: Any) -> str:
    if value is None:
        return f"{column.name} missing"
    shown = str(bool(value)).lower() if column.kind == "boolean" else str(value)
    return f"{column.name} = {shown if len(shown) <= 40 else shown[:37] + '...'}"
