-- The bins that were not ruled out. Reads classgini and grains. One row per open bin, numbered in order.
-- `width` is in codes, and means nothing after the first look.
-- `address` is a bin's one key, for fetching its rows. Given three, PostgreSQL may hash the rows rather than the bins.
SELECT
  CAST(ROW_NUMBER() OVER (ORDER BY c.node NULLS FIRST, c.attribute NULLS FIRST, bin NULLS FIRST) AS INTEGER) AS number,
  bin + (CAST(c.node AS DOUBLE) * $attributes + c.attribute) * $apart AS address,
  c.node, c.attribute, g.width, bin, bin_n, low,
  -- Parts per unit of value, to cut the bin into about the square root of its rows; 0 if the range is out of reach.
  CASE WHEN low < -1e100 OR high > 1e100 THEN 0 WHEN high - low < 1e-100 THEN 0
    ELSE SQRT(bin_n) / (high - low) END AS scale,
  each_run(before_run + bin_run - SUM(bin_run) OVER so_far AS skipped_run)
FROM (
  SELECT DISTINCT node, attribute, bin, low, high, each_run(bin_run, before_run)
  FROM classgini
  WHERE look = $look AND bound IS NOT NULL
) AS c
JOIN grains AS g ON g.attribute = c.attribute
WINDOW so_far AS (
  PARTITION BY c.node, c.attribute ORDER BY bin NULLS FIRST ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW
)
