"""Go back to a model's training rows: to list a node's rows, or to search one node in full."""

from pathlib import Path

from msgspec.structs import replace

from sqlcart import inputs, user_sql
from sqlcart.errors import SqlcartError
from sqlcart.expressions import Expressions
from sqlcart.file_options import FileOptions
from sqlcart.options import Options
from sqlcart.report import Reporter
from sqlcart.sources import Reading, Source, open_source
from sqlcart.training import routing, stage
from sqlcart.training.buds import Bud
from sqlcart.training.census import plant, take_census
from sqlcart.training.fit import learner
from sqlcart.training.keyed import weight_value
from sqlcart.training.roles import Roles
from sqlcart.training.survey import Survey
from sqlcart.tree.features import Feature
from sqlcart.tree.nodes import Candidate, Fitted, Node, Tree, in_order
from sqlcart.workspace import Workspace


class Revisit:
    """The source, staged again and found to be the same."""

    def __init__(
        self, workspace: Workspace, fitted: Fitted, query: str | None, held_out: str | None, binned: bool
    ) -> None:
        self.workspace, self.fitted, origin = workspace, fitted, fitted.origin
        self.query, self.held_out = query or origin.query, held_out or origin.held_out
        if not origin.checksum:
            raise SqlcartError("This model was fitted on a frame, so its rows cannot be read again.")
        if origin.withheld and not (query or held_out):
            raise SqlcartError(
                "sqlcart never runs SQL from a model file. Give the fit's --query or --validation-where again."
            )
        reporter, workspace.reporter = workspace.reporter, Reporter(quiet=True)  # the fit has given its notices
        try:
            self.source = self._open()
            self.staged = self._stage(binned and fitted.regressors is None)
        except SqlcartError as error:
            raise SqlcartError(f"The model's source has changed or gone since the fit. {error}") from None
        finally:
            workspace.reporter = reporter
        if stage.checksum(self.staged) != origin.checksum:
            raise SqlcartError(f"The rows of {self.source.label} have changed since the fit. Fit the model again.")

    def _open(self) -> Source:
        fitted, origin = self.fitted, self.fitted.origin
        try:
            options = FileOptions(**origin.file_options)
        except TypeError:
            raise SqlcartError("The model's file options are damaged.") from None
        kinds = inputs.reading_for([fitted.target, *fitted.features, *fitted.groups], options).kinds
        data = None if self.query else Path(origin.file) if origin.file else origin.table
        return open_source(self.workspace, data, self.query, Reading(options, kinds))

    def _stage(self, binned: bool) -> stage.Staged:
        fitted, workspace = self.fitted, self.workspace

        def bind(features: list[Feature] | None) -> list[inputs.Input]:
            return inputs.bind(workspace, self.source, features or [])

        roles = Roles(
            bind([fitted.target])[0],
            bind(fitted.features),
            weight=bind([fitted.weight])[0] if fitted.weight else None,
            groups=bind(fitted.groups),
            regressors=None if fitted.regressors is None else bind(fitted.regressors),
            categorical={feature.name for feature in fitted.features if feature.categories is not None},
        )
        options = Options(task=fitted.task, validation_where=self.held_out)
        plan = Survey(workspace, self.source, roles, options, None).plan()
        plan.validates = False
        saplings = [
            plant(group, census, plan, fitted.priors, fitted.loss)
            for group, census in take_census(workspace, plan).items()
        ]
        return stage.stage(workspace, plan, saplings, fitted.criterion, binned, Options())

    def rows(self, tree: Tree, node: Node) -> str:
        """A SELECT of the source's rows that trained `node`."""
        workspace, dialect, fitted = self.workspace, self.workspace.dialect, self.fitted
        expressions = Expressions(fitted, dialect, lambda feature: inputs.bind(workspace, self.source, [feature])[0])
        conditions = [expressions.rule(tree, node), f"NOT {expressions.missing(fitted.target)}"]
        if fitted.weight:
            conditions.append(f"{weight_value(dialect, expressions.input(fitted.weight))} > 0")
        if self.held_out:
            conditions.append(f"CASE WHEN {user_sql.condition(self.held_out, dialect)} THEN 1 ELSE 0 END = 0")
        columns = ", ".join(map(workspace.engine.portable, self.source.columns))
        return f"SELECT {columns} FROM {self.source.relation} AS t WHERE {' AND '.join(conditions)}"

    def search(self, tree: Tree, node: Node, every_candidate: bool) -> list[Candidate]:
        """The node's whole classgini, or else its finalgini with every row exact."""
        staged, fitted = self.staged, self.fitted
        root = next(at for at, each in enumerate(fitted.trees) if each is tree)
        sapling = staged.saplings[root]
        bud = sapling.sprout(root + 1)
        for ancestor, left in tree.path(node):  # replay the UPDATEs that lead to it
            label = staged.new_label()
            children = tuple(Bud(sapling, Node(0, None, 0), each, None, bud.centre) for each in (bud.label, label))
            bud.node, bud.children = replace(ancestor), children
            routing.route(staged, [bud], "work")
            bud = children[not left]
        learn, min_leaf = (
            fitted.settings.get("missing") != "surrogate",
            int(fitted.settings.get("min_samples_leaf") or 1),
        )
        criterion, splitter = learner(staged, fitted.criterion, fitted.loss, learn, min_leaf, every_candidate)
        criterion.measure([bud])
        if bud.total <= 0 or not staged.attributes:
            return []
        splitter.search([bud], exhaustive=True)
        best = bud.node.finalgini
        return in_order(sapling.classgini.get(bud.node.id, []), best) if every_candidate else best
