"""The options of a fit, defined once for Python (`max_depth`) and the command line (`--max-depth`)."""

import math
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import Field, dataclass, field, fields, replace
from typing import Any, Self

from sqlcart import limits
from sqlcart.errors import SqlcartError, suggest


def option(
    default: Any, form: str | tuple[str, ...], help: str, low: float = 0, high: float = math.inf, shown: str = ""
) -> Any:
    """`form` is a tuple of choices, or one of: text, names, integer, number, flag, json, data.

    `shown` stands for the value in the command line's help.
    """
    return field(default=default, metadata={"form": form, "help": help, "range": (low, high), "shown": shown})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _checked(spec: Field[Any], value: Any) -> Any:
    """`value` in the option's own type, or an error that says what the option takes."""
    form, (low, high) = spec.metadata["form"], spec.metadata["range"]
    if type(value).__module__ == "numpy" and value.ndim == 0:  # as a grid search gives them
        value = value.item()
    if (value is None and spec.default is None) or form in ("data", "json"):
        return value
    if isinstance(form, tuple):
        if isinstance(value, str) and value in form:
            return value
        raise SqlcartError(f"{flag(spec.name)} cannot be {value!r}.{suggest(str(value), form)}")
    if form in ("integer", "number"):
        wanted = numbers.Integral if form == "integer" else numbers.Real
        number: Any = value
        if isinstance(value, wanted) and not isinstance(value, bool) and low <= number <= high and number < math.inf:
            return int(number) if form == "integer" else float(number)
        span = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        takes = f"a {'whole ' if form == 'integer' else ''}number {span}"
    elif form == "names":
        if isinstance(value, Iterable):
            return (value,) if isinstance(value, str) else tuple(map(str, value))
        takes = "a list of names"
    elif isinstance(value, bool if form == "flag" else str):
        return value
    else:
        takes = "true or false" if form == "flag" else "text"
    raise SqlcartError(f"{flag(spec.name)} takes {takes}, not {value!r}.")


class Validated:
    """A dataclass of `option` fields, which checks its values."""

    def __post_init__(self) -> None:
        for spec in fields(self):  # type: ignore[arg-type]
            object.__setattr__(self, spec.name, _checked(spec, getattr(self, spec.name)))


@dataclass(frozen=True)
class Session(Validated):
    """How to use the database. None of this changes a tree."""

    schema: str | None = option(None, "text", "The schema that holds stored models and their tables.")
    threads: int | None = option(None, "integer", "DuckDB and PostgreSQL: the most cores to use.", low=1, high=4096)
    memory_limit: str | None = option(None, "text", "DuckDB only: spill to disk above this much memory, such as 1GB.")
    show_sql: bool = option(False, "flag", "Print each statement as it runs.")
    quiet: bool = option(False, "flag", "Print no notices or progress.")


@dataclass(frozen=True)
class Options(Validated):
    """What to grow, how to prune it, and what to keep."""

    task: str | None = option(None, ("classification", "regression"), "Inferred from the target if not given.")
    features: tuple[str, ...] | None = option(
        None, "names", "Columns or SQL expressions to split on. Default: all usable columns."
    )
    exclude: tuple[str, ...] | None = option(None, "names", "Columns to leave out.")
    categorical: tuple[str, ...] | None = option(None, "names", "Number or date columns to treat as categories.")
    criterion: str | None = option(
        None, ("gini", "entropy", "mse", "poisson"), "The impurity. Default: gini for classes, mse for numbers."
    )
    leaf: str = option("constant", ("constant", "linear"), "linear grows a model tree: a least-squares fit per leaf.")
    linear_features: tuple[str, ...] | None = option(
        None, "names", "The regressors of linear leaves. Default: all numeric features."
    )
    max_depth: int = option(10, "integer", "The deepest level; the root has depth 0.", high=limits.DEPTH)
    min_samples_split: int = option(2, "integer", "The fewest rows in a node that may split.", low=2)
    min_samples_leaf: int | None = option(
        None, "integer", "The fewest rows in a leaf. Default: 1, or 5 per coefficient for linear leaves.", low=1
    )
    min_impurity_decrease: float = option(
        0.0, "number", "The least fall in total impurity, divided by the table's weight, that earns a split."
    )
    max_leaves: int | None = option(
        None, "integer", "Keep the largest subtree in the pruning sequence with at most this many leaves.", low=1
    )
    missing: str = option(
        "learn", ("learn", "surrogate"), "Send gaps to the better side of each split, or follow surrogate splits."
    )
    max_surrogates: int = option(5, "integer", "The most surrogates kept for a split.", high=20)
    weight: str | None = option(None, "text", "A column of row weights.", shown="COLUMN")
    priors: Mapping[Any, float] | str | None = option(None, "json", 'Class priors: {"class": p, ...} or balanced.')
    loss: Mapping[Any, Mapping[Any, float]] | None = option(
        None, "json", 'Costs of mistakes: {"true": {"predicted": cost}}. Those not given cost 1.'
    )
    prune: str = option("auto", ("auto", "none", "cp", "cv", "validation"), "How to choose the tree's size.")
    cp: float | None = option(None, "number", "Keep only splits that lower the risk by this share of the root's.")
    folds: int = option(10, "integer", "The number of cross-validation folds.", low=2, high=limits.FOLDS)
    fold_column: str | None = option(None, "text", "A column of each row's cross-validation fold.", shown="COLUMN")
    select: str = option("min", ("min", "1se"), "The least cross-validated error, or the one-standard-error tree.")
    validation: Any = option(None, "data", "A table or file on which to prune by reduced error.", shown="TABLE")
    validation_where: str | None = option(None, "text", "Hold these rows out, and prune on them.", shown="CONDITION")
    group_by: tuple[str, ...] | None = option(None, "names", "Grow one tree for each group of these columns.")
    gini_tables: str = option(
        "auto", ("auto", "full", "brief"), "List every candidate split, or a selection. auto: full up to 2,000 rows."
    )
    name: str | None = option(None, "text", "The stored model's name. Default: <table>_<target>.")
    store: bool = option(True, "flag", "Store the model and its tables in the database.")
    keep_work: bool = option(False, "flag", "Also store <name>_rows: each training row with its node's class id.")

    def settled(self) -> Self:
        """These options with what they imply filled in. Options that contradict each other are an error."""
        leaf = "linear" if self.linear_features is not None else self.leaf
        if leaf == "linear" and self.criterion not in (None, "mse"):
            raise SqlcartError(f"Linear leaves minimise squared error, so --criterion cannot be {self.criterion}.")
        if self.keep_work and not self.store:
            raise SqlcartError("--keep-work stores a table, so it cannot go with --no-store.")
        return replace(self, task=self._task(leaf), leaf=leaf, prune=self._pruning())

    def _task(self, leaf: str) -> str | None:
        implied: dict[str, str] = {}
        if self.task:
            implied[self.task] = f"--task {self.task}"
        if self.criterion:
            task = "classification" if self.criterion in ("gini", "entropy") else "regression"
            implied.setdefault(task, f"--criterion {self.criterion}")
        if leaf == "linear":
            implied.setdefault("regression", "--leaf linear")
        if self.priors is not None or self.loss is not None:
            implied.setdefault("classification", "--loss" if self.priors is None else "--priors")
        if len(implied) > 1:
            raise SqlcartError(
                f"{implied['classification']} means classification, but {implied['regression']} means regression."
            )
        return next(iter(implied), None)

    def _pruning(self) -> str:
        validates = self.validation is not None or self.validation_where is not None
        if self.validation is not None and self.validation_where is not None:
            raise SqlcartError("Give --validation or --validation-where, not both.")
        method = self.prune
        if method == "auto":
            method = "validation" if validates else "cp" if self.cp is not None else "auto"
        if validates != (method == "validation"):
            raise SqlcartError("--prune validation goes with --validation or --validation-where, and only it does.")
        if method == "cp" and self.cp is None:
            raise SqlcartError("--prune cp needs --cp, such as --cp 0.01.")
        if method == "none" and self.cp is not None:
            raise SqlcartError("--cp prunes the tree, so it cannot go with --prune none.")
        return method


@dataclass(frozen=True)
class Inspection(Validated):
    """Which part of a model's table to show."""

    node: int | None = option(None, "integer", "Only this node; the root is 1.", low=1)
    attribute: str | None = option(None, "text", "Only this attribute.", shown="NAME")
    group: str | None = option(None, "text", "Only this group: its value or, for several columns, values with commas.")
    full: bool = option(False, "flag", "Search --node again, for a complete classgini or an exact finalgini.")
    limit: int | None = option(None, "integer", "At most this many rows.", high=2**62)
    query: str | None = option(None, "text", "For a model from a file: the fit's query, to read again.", shown="SQL")
    validation_where: str | None = option(None, "text", "Likewise, the fit's held-out rows.", shown="CONDITION")


def sort_keywords(keywords: Mapping[str, Any], *kinds: type) -> list[Any]:
    """One instance of each dataclass in `kinds`, built from its share of `keywords`."""
    owner = {spec.name: kind for kind in kinds for spec in fields(kind)}
    for name in keywords:
        if name not in owner:
            raise SqlcartError(f"There is no option {name!r}.{suggest(name, owner)}")
    return [kind(**{name: value for name, value in keywords.items() if owner[name] is kind}) for kind in kinds]
