-- The work table: the rows that grow each tree, all in its root. `class` is the id of a row's node.
-- Reads encoded and trees. One row per row and tree that learns from it; a fold's tree leaves that fold out.
--
-- A continuous feature also gets a small integer code. Any function that never decreases would do, as the codes only
-- decide which thresholds are ruled out in bulk. This one is a hyperbola on each side of the median. As x appears
-- once in each, it cannot decrease in floating point either.
SELECT
  CAST(t.root AS $class_type) AS class,
  each_c($definition AS c),
  each_j(CAST(
    CASE
      WHEN e.x_j <= $low_end THEN 0
      WHEN e.x_j < $middle THEN $low_base - $low_reach / (e.x_j - $low_pole)
      WHEN e.x_j >= $high_end THEN $top
      ELSE $high_base - $high_reach / (e.x_j - $high_pole)
    END AS $code_type) AS code_j),
  each_v($definition AS v)
FROM encoded AS e
JOIN trees AS t ON t.fold <> e.fold AND all_of_m(t.g_m = e.g_m)
  AND SIGN(t.root) = SIGN(e.fold + 1)  -- no validation row; without an equality, PostgreSQL would join on one core
