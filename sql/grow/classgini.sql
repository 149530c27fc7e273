-- Step 2. Running sums give the left side of the split after each cell, and so its impurity. `bound` is the most that
-- any threshold inside the cell could gain.
-- Reads the cells and totals. One row per cell and side for the missing rows.
--
-- On a closer look, only some bins are here; `skipped` stands for those before them that were ruled out.
WITH running AS (
  SELECT
    node, attribute, ordering, bin, low, high,
    each_stat(stat AS bin_stat), each_run(skipped_run + (SUM(run) OVER so_far) - run AS before_run),
    CASE WHEN $next_is_here THEN LEAD(low) OVER so_far END AS next_low
  FROM (union_over_part(SELECT * FROM part)) AS cells
  WINDOW so_far AS (PARTITION BY $sequence ORDER BY $order)  -- no two cells tie
),
sides AS (
  SELECT
    r.*, t.missing_left, t.gaps, t.places, t.tolerance, t.centre,
    each_stat(t.total_stat),
    each_run(t.ahead_run + r.before_run AS start_run, t.ahead_run + r.before_run + r.bin_run AS left_run)
  FROM running AS r
  JOIN totals AS t ON t.node = r.node AND t.attribute = r.attribute
  WHERE r.ordering = 0 OR t.places > $most  -- where every subset is tried, one ordering is enough
),
scored AS (
  SELECT s.*, gain(left) AS gain, CASE WHEN low < high THEN 1 ELSE 0 END AS inside FROM sides AS s $fence
)
SELECT
  node, attribute, $look AS look, ordering, before_n + bin_n AS ordinal, missing_left, gaps, places,
  bin, low, high, next_low, left_n AS n_left, total_n - left_n AS n_right,
  -- With no next value, the split is "missing or not", if only the missing rows are left over.
  CASE WHEN left_n >= $min_leaf AND total_n - left_n >= $min_leaf AND allowed(left)
    AND (next_low IS NOT NULL OR (missing_left = 0 AND total_n - left_n = gaps)) THEN 1 ELSE 0 END AS legal,
  gain, (impurity(total) - gain) / NULLIF(total_w, 0) AS impurity,
  CAST($bound AS DOUBLE) AS bound, each_run(bin_run, before_run), each_told(left_told)
FROM scored
