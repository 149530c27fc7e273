-- Rule bins out. A bin stays open only if its bound reaches the best legal split of this look: the node's best or,
-- where every attribute's own best is wanted, the attribute's. With no legal split, or no bound, it stays open. The
-- bins on both sides of the best edge always do, so a closer look also finds its neighbouring values.
-- The margins cover a tie, and the rounding of the two figures that are compared.
-- Reads candidates (classgini.sql) and frontier. One row per candidate that is still of use; only an open bin keeps its bound.
WITH best AS (
  SELECT
    node, attribute,
    MAX(CASE WHEN legal = 1 THEN gain ELSE -1 END) AS own,
    MAX(MAX(CASE WHEN legal = 1 THEN gain ELSE -1 END)) OVER (PARTITION BY node) AS overall
  FROM candidates
  GROUP BY node, attribute
),
hurdles AS (
  SELECT
    b.node, b.attribute,
    CASE WHEN b.attribute IN ($binned)
      THEN GREATEST(CASE WHEN f.exhaustive = 1 THEN b.own ELSE b.overall END, f.least_gain) - 3 * f.tolerance
    END AS to_beat,
    b.own - 2 * f.tolerance AS to_rank, f.points
  FROM best AS b
  JOIN frontier AS f ON f.node = b.node
  $fence
),
judged AS (
  SELECT
    c.*, h.to_beat, h.to_rank, h.points,
    CASE WHEN COALESCE(c.bound, h.to_beat) >= h.to_beat AND c.n_left >= $min_leaf AND c.n_right + c.bin_n >= $min_leaf
      THEN 1 ELSE 0 END AS stays
  FROM candidates AS c
  JOIN hurdles AS h ON h.node = c.node AND h.attribute = c.attribute
)
SELECT
  node, attribute, look, ordering, ordinal, missing_left, gaps, places, bin, low, high, next_low, n_left, n_right,
  legal, gain, impurity, CASE WHEN stays = 1 THEN COALESCE(bound, to_beat) END AS bound,
  each_run(bin_run, before_run), each_told(left_told)
FROM judged AS c
-- Of the others, finalgini may want an attribute's best, and the listing every category, and a few points or
-- (with points < 0) all of them.
WHERE stays = 1 OR gain >= to_rank OR to_beat IS NULL OR points < 0 OR (points > 0 AND on_curve(c, points))
