"""Every format that a model exports to. Pictures are imported on demand, to keep every command quick to start."""

from sqlcart import dialects
from sqlcart.errors import SqlcartError, suggest
from sqlcart.expressions import Expressions
from sqlcart.render import text
from sqlcart.tree.files import to_json
from sqlcart.tree.nodes import Fitted
lazy from sqlcart.render import dot, html, svg

FORMATS = ("text", "rules", "sql", "json", "dot", "svg", "html")
_PREVIEW_ENDS = 10


def to_sql(fitted: Fitted, dialect: str | None = None, output: str = "prediction") -> str:
    """`output` is "prediction", "leaf" or "probability_<class>"."""
    expressions = Expressions(fitted, dialects.named(dialect or fitted.dialect))
    if output in ("prediction", "leaf"):
        return expressions.prediction() if output == "prediction" else expressions.leaf()
    classes = [f"probability_{fitted.target.show(label)}" for label in fitted.target.levels]
    if output not in classes:
        raise SqlcartError(f"The model has no output {output!r}.{suggest(output, ['prediction', 'leaf', *classes])}")
    return expressions.probability(classes.index(output))


def export(fitted: Fitted, format: str, dialect: str | None = None, output: str = "prediction") -> str:
    match format:
        case "text":
            return text.tree_text(fitted)
        case "rules":
            return text.rules_text(fitted)
        case "sql":
            return to_sql(fitted, dialect, output) + "\n"
        case "json":
            return to_json(fitted).decode() + "\n"
        case "dot":
            return dot.graph(fitted)
        case "svg":
            return svg.picture(fitted)
        case "html":
            return html.page(fitted)
    raise SqlcartError(f"There is no format {format!r}.{suggest(format, FORMATS)}")


def preview(fitted: Fitted) -> str:
    """An SVG picture that is folded to suit a notebook."""
    return svg.picture(fitted, _PREVIEW_ENDS)
