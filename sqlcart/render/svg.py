"""The tree as an SVG picture. A small tree grows downwards; a big one grows to the right, and reads as a list."""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

from sqlcart.errors import counted
from sqlcart.render import colours, figures, folding, layout
from sqlcart.render.lettering import escape, width, wrap
from sqlcart.tree import words
from sqlcart.tree.nodes import Fitted, Node

_FONT = "system-ui, -apple-system, Segoe UI, Helvetica, Arial, sans-serif"
_INK, _MUTED, _RULE = "#1c2733", "#4d5b6a", "#b4bfca"
_MARGIN, _PADDING, _GAP, _REACH = 16, 9, 12, 34  # around the picture, inside a box, between boxes, between levels
_TEXT_WIDTH, _BAR = 215, 6
_MOST_DOWNWARDS = 12  # ends
_MOST_IN_KEY = 24  # classes
_LISTED = 6  # categories


class _Line(NamedTuple):
    text: str
    size: int
    bold: bool = False
    colour: str = _INK

    @property
    def width(self) -> float:
        return width(self.text.rstrip(" "), self.size, self.bold)

    @property
    def height(self) -> int:
        return round(1.35 * self.size)

    def wrapped(self, room: float, most_lines: int) -> list[_Line]:
        ems = room * width("n", 1) / width("n", self.size, self.bold)
        return [self._replace(text=text) for text in wrap(self.text, ems, most_lines)]

    def draw(self, x: float, top: float, anchor: str = "start") -> str:
        style = ' font-weight="600"' * self.bold + f' text-anchor="{anchor}"' * (anchor != "start")
        place = f'x="{x:.0f}" y="{top + self.size:.0f}"'
        return f'<text {place} font-size="{self.size}" fill="{self.colour}"{style}>{escape(self.text)}</text>'


class _Part(NamedTuple):
    """Something drawn from the origin."""

    markup: str
    width: float
    height: float


def _paragraph(lines: list[_Line], x: float = 0, top: float = 0, anchor: str = "start") -> _Part:
    tops = list(accumulate((line.height for line in lines), initial=top))
    markup = "".join(line.draw(x, at, anchor) for line, at in zip(lines, tops, strict=False))
    return _Part(markup, max(line.width for line in lines), tops[-1] - top)


def _at(x: float, y: float, part: _Part) -> str:
    return f'<g transform="translate({x:.0f} {y:.0f})">{part.markup}</g>\n'


def _box(fitted: Fitted, view: folding.View, shades: colours.Shades, node: Node) -> _Part:
    tree, is_end = view.tree, not view.children(node)
    condition, outcome = words.branch(fitted, tree, node, _LISTED), words.outcome(fitted, tree, node)
    phrases = figures.of_node(fitted, tree, node, share=False)
    lines = _Line(condition, 12).wrapped(_TEXT_WIDTH, 5)
    notes = [f"[{node.id}] {phrases.raw[0]}"]
    if is_end:
        for term in words.terms(fitted, tree, node):
            lines += _Line(term, 11 if node.line else 14, bold=True).wrapped(_TEXT_WIDTH, 3)
        notes += [*phrases.raw[1:], *phrases.weighted]
    if view.hidden(node):
        notes.append(f"{view.hidden(node):,} leaves folded")
    lines += [line for note in notes for line in _Line(note, 11, colour=_MUTED).wrapped(_TEXT_WIDTH, 2)]
    inner = round(max(64, *(line.width for line in lines)))
    text = _paragraph(lines, _PADDING + inner / 2, _PADDING - 2, "middle")
    bar = _class_bar(node, inner, _PADDING + text.height + 1)
    across, down = inner + 2 * _PADDING, 2 * _PADDING + text.height + (_BAR + 1 if bar else -3)
    fill, stroke = (shades.of(node, 0.3), shades.of(node)) if is_end else ("#fff", _RULE)
    dashes = ' stroke-dasharray="5 3"' * bool(view.hidden(node))
    tooltip = f"[{node.id}] {condition} → {outcome} ({phrases})"
    markup = (
        f'<g class="node" data-node="{node.id}"><title>{escape(tooltip)}</title>'
        f'<rect width="{across}" height="{down}" rx="7" fill="{fill}" stroke="{stroke}" stroke-width="1.3"{dashes}/>'
        f"{text.markup}{bar}</g>"
    )
    return _Part(markup, across, down)


def _class_bar(node: Node, length: int, top: float) -> str:
    """The classes' shares of the node's rows."""
    ends = [_PADDING + round(length * total / node.n) for total in accumulate(node.counts, initial=0)]
    return "".join(
        f'<path d="M{start} {top:.0f}H{end}v{_BAR}H{start}z" fill="{colours.of_class(at)}"/>'
        for at, (start, end) in enumerate(pairwise(ends))
        if end > start
    )


def _tree(fitted: Fitted, view: folding.View) -> _Part:
    """Laid out as (across the tree, along it), which `turn` makes (x, y)."""
    nodes, shades = view.nodes(), colours.Shades(fitted, view.tree)
    downwards = len(view.opened) < _MOST_DOWNWARDS

    def turn(first: float, second: float) -> tuple[float, float]:
        return (first, second) if downwards else (second, first)

    def point(across: float, along: float) -> str:
        return "{:.0f} {:.0f}".format(*turn(across, along))

    boxes = {node.id: _box(fitted, view, shades, node) for node in nodes}
    sizes = {id: turn(box.width, box.height) for id, box in boxes.items()}
    centres = layout.centres(view, {id: size[0] for id, size in sizes.items()}, _GAP, centred=downwards)
    thickness = [0.0] * (1 + max(node.depth for node in nodes))
    for node in nodes:
        thickness[node.depth] = max(thickness[node.depth], sizes[node.id][1])
    starts = list(accumulate((each + _REACH for each in thickness), initial=0.0))

    edges, drawn, join = [], [], "C" if downwards else " "  # curves, or right angles
    for node in nodes:
        here, start = centres[node.id], starts[node.depth]
        drawn.append(_at(*turn(here - sizes[node.id][0] / 2, start), boxes[node.id]))
        if node.parent:  # an edge bends only between the levels, so it crosses no box
            there, bend = centres[node.parent], start - _REACH / 2
            corners = f"{point(there, start - _REACH)}{join}{point(there, bend)} {point(here, bend)}"
            path = f"M{point(there, starts[node.depth - 1] + sizes[node.parent][1])} {corners} {point(here, start)}"
            edges.append(f'<path d="{path}" stroke-width="{1.2 + 6 * node.n / view.tree.root.n:.1f}"/>')
    extent = turn(max(centres[id] + size[0] / 2 for id, size in sizes.items()), starts[-1] - _REACH)
    return _Part(
        f'<g fill="none" stroke="{_RULE}" stroke-linejoin="round">{"".join(edges)}</g>\n{"".join(drawn)}', *extent
    )


def _key(fitted: Fitted, room: float) -> _Part:
    """Each class's colour, in rows of at most `room`."""
    classes = range(len(fitted.target.levels))
    entries = [(words.category(fitted.target, at), colours.of_class(at)) for at in classes[:_MOST_IN_KEY]]
    entries += [(f"and {len(classes) - _MOST_IN_KEY} more", "none")] * (len(classes) > _MOST_IN_KEY)
    markup, x, y, widest = "", 0.0, 0, 0.0
    for name, colour in entries:
        [line] = _Line(name, 12, colour=_MUTED).wrapped(_TEXT_WIDTH, 1)
        if x and x + 16 + line.width > room:
            x, y = 0.0, y + 20
        markup += f'<circle cx="{x + 5:.0f}" cy="{y + 8}" r="5" fill="{colour}"/>{line.draw(x + 16, y)}'
        widest = max(widest, x + 16 + line.width)
        x += 30 + line.width
    return _Part(markup, widest, y + 16)


def _stacked(parts: list[_Part], label: str, attributes: str = "") -> str:
    tops = list(accumulate((part.height + _GAP for part in parts), initial=float(_MARGIN)))
    across, down = round(max(part.width for part in parts) + 2 * _MARGIN), round(tops[-1] - _GAP + _MARGIN)
    body = "".join(_at(_MARGIN, top, part) for part, top in zip(parts, tops, strict=False))
    return (
        f'<svg{attributes} width="{across}" height="{down}" viewBox="0 0 {across} {down}" role="img" '
        f'font-family="{_FONT}" style="white-space:pre"><title>{escape(label)}</title>\n'
        f'<rect width="100%" height="100%" fill="#fff"/>\n{body}</svg>\n'
    )


def _parts(fitted: Fitted, views: list[folding.View]) -> Iterator[_Part]:
    trees = [_tree(fitted, view) for view in views]
    room = min(max(460, *(tree.width for tree in trees)), 900)
    yield _paragraph(_Line(figures.headline(fitted), 14, bold=True).wrapped(room, 3))
    if fitted.classifies:
        yield _key(fitted, room)
    for tree in trees:
        yield _Part("", 0, _GAP if fitted.groups else 0)
        yield tree
    if left_out := len(fitted.trees) - len(views):
        yield _paragraph([_Line(f"... and {counted(left_out, 'more group')}", 12, colour=_MUTED)])


def picture(fitted: Fitted, most_ends: int | None = None) -> str:
    """An SVG document. Given `most_ends`, a tree with more leaves than that is folded."""
    parts = list(_parts(fitted, folding.views(fitted, most_ends)))
    return _stacked(parts, figures.headline(fitted), ' xmlns="http://www.w3.org/2000/svg"')


def inline(fitted: Fitted, view: folding.View) -> str:
    """One tree with no heading, as an element of an HTML page."""
    return _stacked([_tree(fitted, view)], "The top of the tree")
