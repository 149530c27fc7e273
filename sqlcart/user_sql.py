"""SQL that a user wrote: expressions, conditions, queries and table names. It is parsed before any of it runs."""

from collections.abc import Callable
from typing import Any
lazy import csv

lazy import sqlglot
lazy from sqlglot import exp

from sqlcart.dialects import Dialect, named
from sqlcart.errors import SqlcartError
from sqlcart.tree.features import Expression

# An expression is stored in the model and runs at every prediction, so it may only compute from the row's values.
_PURE = """
    column identifier literal boolean null paren neg not and or add sub mul div intdiv mod pow dpipe
    eq neq gt gte lt lte is in between like ilike escape nullsafeeq nullsafeneq case if coalesce nullif greatest least
    cast trycast datatypeparam interval abs ceil floor round trunc sign sqrt cbrt exp ln log sin cos tan
    asin acos atan atan2 pi radians degrees isnan length lower upper trim left right substring replace concat concatws
    splitpart startswith endswith contains strposition regexplike regexpextract regexpreplace extract year quarter
    month week weekofyear day dayofweek dayofweekiso dayofmonth dayofyear dayname monthname hour minute second date
    datetrunc timestamptrunc datediff timestampdiff timetostr strtotime strtodate tsordstodate tsordstotimestamp
"""


def _is_pure(node: Any) -> bool:
    if node.key == "var":  # a unit such as `year`, which is written out unquoted
        return bool(node.name.isidentifier())
    if node.key == "datatype":
        return not node.args.get("kind")  # a type of the user's own, whose name may be anything
    return node.key in _PURE.split() and (node.key != "in" or bool(node.expressions))


def _parse(text: str, dialect: Dialect, what: str) -> Any:
    try:
        statements = [statement for statement in sqlglot.parse(text, read=dialect.name) if statement]
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        details = getattr(error, "errors", None)
        reason = f"{details[0]['description']} near {details[0]['highlight']!r}" if details else "it is incomplete"
        raise SqlcartError(f"{what} {text!r} is not valid SQL: {reason.split(' but got <')[0]}.") from None
    if len(statements) != 1:
        raise SqlcartError(f"{what} must be one piece of SQL, with no ';' in between.")
    return statements[0]


def _reads_only(parsed: Any) -> bool:
    return parsed.find(exp.DML, exp.DDL, exp.Drop, exp.Alter, exp.Command, exp.Into) is None


def _enclosed(text: str) -> str:
    return f"(\n{text.strip().rstrip(';')}\n)"  # the line break ends a trailing comment


def query(text: str, dialect: Dialect) -> str:
    """A SELECT, as written, ready to follow FROM. There it cannot change anything."""
    try:
        tokens = sqlglot.tokenize(text, read=dialect.name)
    except sqlglot.errors.SqlglotError:
        raise SqlcartError("The query is not valid SQL: a quote or comment is not closed.") from None
    marks = [token.token_type.name for token in tokens]
    while marks and marks[-1] == "SEMICOLON":
        text, marks = text[: tokens[len(marks) - 1].start], marks[:-1]
    if "SEMICOLON" in marks or not marks or marks[0] not in ("SELECT", "WITH", "FROM", "VALUES", "TABLE", "L_PAREN"):
        raise SqlcartError("The query must be a single SELECT statement.")
    return _enclosed(text)


def condition(text: str, dialect: Dialect) -> str:
    """A condition, as written, ready to follow WHERE."""
    parsed = _parse(text, dialect, "The condition")
    if not isinstance(parsed, exp.Condition) or not _reads_only(parsed):
        raise SqlcartError(f'{text!r} is not a SQL condition, such as "month >= 10".')
    return _enclosed(text)


def table_name(text: str) -> list[str]:
    """The parts of a name such as `sales."order lines"`, without their quotes."""
    return next(csv.reader([text], delimiter=".", quotechar="`" if "`" in text and '"' not in text else '"'), [text])


def comma_list(text: str) -> list[str]:
    """Cut a list at the commas that are outside brackets and quotes."""
    parts, depth, quote = [""], 0, ""
    for character in text:
        if quote or character in "'\"`":
            quote = "" if character == quote else quote or character
        else:
            depth += (character == "(") - (character == ")")
        if character == "," and not quote and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in (text.split(",") if quote or depth else parts) if part.strip()]


class Computed:
    """An expression over a row's columns, such as `arr_delay > 15 AS late`."""

    def __init__(self, text: str, dialect: Dialect) -> None:
        parsed = _parse(text, dialect, "The expression")
        self.name: str = parsed.alias if isinstance(parsed, exp.Alias) else text.strip()
        self._tree = parsed.unalias()
        for node in self._tree.walk():
            if not _is_pure(node):
                raise SqlcartError(
                    f"The expression {text!r} uses {node.sql(dialect.name)!r}. Only arithmetic, comparisons, CASE and "
                    "common functions of one row are allowed; compute anything else in a view or --query."
                )
        self.text: str = self._tree.sql(dialect.name, comments=False)
        self.columns: list[str] = list(dict.fromkeys(column.name for column in self._tree.find_all(exp.Column)))
        self.is_column = isinstance(self._tree, exp.Column)
        self.is_condition = isinstance(self._tree.unnest(), exp.Predicate | exp.Connector | exp.Not)

    @classmethod
    def stored(cls, expression: Expression) -> Computed:
        return cls(expression.sql, named(expression.dialect))

    def sql(self, dialect: Dialect, column: Callable[[str], str]) -> str:
        """The expression in `dialect`, with `column(name)` in place of each column."""
        tree = exp.Paren(this=self._tree.copy())
        for node in list(tree.find_all(exp.Column)):
            node.replace(exp.Var(this=column(node.name)))
        try:
            return tree.sql(dialect.name, comments=False, unsupported_level=sqlglot.ErrorLevel.RAISE)
        except sqlglot.errors.SqlglotError as error:
            raise SqlcartError(f"The expression {self.text!r} has no form in {dialect.name}: {error}") from None
