-- Try the subsets that are not cuts of the sorted order: with more than two classes, where the leaf size forbids the
-- best cut, and for the record when there are few categories. Bit p of a mask puts the category in place p left.
-- Reads classgini, masks and frontier. One row per node, attribute and subset, in the shape of classgini.
WITH placed AS (
  SELECT
    node, attribute, places, each_run(bin_run),
    CAST(ROW_NUMBER() OVER (PARTITION BY node, attribute ORDER BY ordinal NULLS FIRST) - 1 AS INTEGER) AS place,
    COUNT(*) OVER whole AS cells,
    (MAX(gain) OVER whole) - MAX(CASE WHEN legal = 1 THEN gain ELSE -1 END) OVER whole AS forgone,
    impurity, gain
  FROM classgini
  WHERE attribute IN ($categorical) AND ordering = 0 AND places <= $most
  WINDOW whole AS (PARTITION BY node, attribute)
),
sides AS (
  SELECT
    p.node, p.attribute, m.mask, AVG(p.impurity) AS cut_impurity, AVG(p.gain) AS cut_gain,
    each_run(SUM(p.bin_run * ((m.mask >> p.place) % 2)) AS left_run, SUM(p.bin_run) AS total_run)
  FROM placed AS p
  JOIN frontier AS f ON f.node = p.node
  JOIN masks AS m ON m.cells = p.cells
  WHERE f.sortable = 0 OR p.forgone > f.tolerance OR p.places <= f.all_subsets
  GROUP BY p.node, p.attribute, m.mask
)
SELECT
  node, attribute, 0 AS look, $unsorted AS ordering, mask AS ordinal, 0 AS missing_left, 0 AS gaps, 0 AS places,
  0 AS bin, 0 AS low, 0 AS high, 0 AS next_low, left_n AS n_left, total_n - left_n AS n_right,
  CASE WHEN left_n >= $min_leaf AND total_n - left_n >= $min_leaf AND allowed(left) THEN 1 ELSE 0 END AS legal,
  -- Impurity and gain add up to the same for every split of the same rows.
  gain, cut_impurity + (cut_gain - gain) / total_w AS impurity,
  CAST(NULL AS DOUBLE) AS bound, each_run(left_run AS bin_run, 0 AS before_run), each_told(left_told)
FROM (SELECT s.*, gain(left) AS gain FROM sides AS s) AS scored
