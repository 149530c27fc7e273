"""The constants of each continuous feature's code: see `sql/stage/work.sql`. They change speed, never the tree."""

import math
from collections import defaultdict

from sqlcart.templates import Each, Native, Query
from sqlcart.workspace import Workspace

# Just under a power of two, so that bins and NULL fill an array of counts with no bit to spare. It is also within the
# 62 spans of 256 codes that `spans.sql` has bits for.
CODES = 15_800
_SAMPLE = 600
# A bound is looser in a tail, so bins should be thinner there: evenly spaced in the arcsine of the root of the rank.
# That gives the outer eighth of the rows 0.85 times as many codes as the three eighths next to it.
_OUTER_CODES = 0.85


def code_slots(workspace: Workspace, positions: list[int], rows: int) -> Each:
    """The slots that `work.sql` needs for each of these attributes."""
    eighths: dict[int, dict[int, tuple[float, float]]] = defaultdict(dict)
    if positions:
        slots = {"j": Each(positions), "uniform": Native(workspace.dialect.uniform), "share": _SAMPLE / rows}
        workspace.table("sample", Query("stage/sample", slots))
        for attribute, eighth, low, high in workspace.rows(Query("stage/quantiles", {"j": Each(positions)})):
            eighths[attribute][eighth] = (low, high)
        workspace.drop("sample")
    constants: dict[str, dict[int, str]] = defaultdict(dict)
    for at in positions:
        for name, value in _constants([pair for _, pair in sorted(eighths[at].items())]).items():
            constants[name][at] = Native(f"({value:.17e})")
    return Each(positions, **constants)


def _constants(eighths: list[tuple[float, float]]) -> dict[str, float]:
    """Each side of the median gets half the codes, less a margin that keeps the halves apart however they round."""
    eighths = eighths or [(0.0, 0.0)]
    middle = eighths[len(eighths) // 2][0]
    (lowest, low), (high, highest) = eighths[0], eighths[-1]
    below, above = middle - low, high - middle
    sides = {
        "low": _curve(middle, -1, below or above or 1.0, low - lowest, (CODES / 2 - 2, 1)),
        "high": _curve(middle, 1, above or below or 1.0, highest - high, (CODES / 2 + 2, CODES - 2)),
    }
    named = {f"{side}_{name}": value for side, curve in sides.items() for name, value in curve.items()}
    return named | {"middle": middle, "top": CODES - 1.0}


def _curve(middle: float, sign: int, inner: float, outer: float, codes: tuple[float, float]) -> dict[str, float]:
    """The hyperbola `base - reach / (x - pole)` that takes `middle` and the end of its tail to these codes.

    `inner` is the distance from the middle to the outer eighth, and `outer` that from there to the end.
    """
    least = max(16 * math.ulp(middle), 1e-18)  # any less, and the pole could round onto the curve's own range
    inner, outer = max(inner, least), max(outer, least)
    steepness = min(_OUTER_CODES * inner / outer, 8)  # at the end, as a multiple of a straight line's
    steepness = 0.9 if 0.9 < steepness < 1.1 else steepness  # a straight line has its pole at infinity
    span = sign * (inner + outer)
    end, pole = middle + span, middle + span * steepness / (steepness - 1)
    reach = (codes[1] - codes[0]) / (1 / (middle - pole) - 1 / (end - pole))
    return {"end": end, "pole": pole, "reach": reach, "base": codes[0] + reach / (middle - pole)}
