-- The means about which a node's moments are taken, and the range of each feature in it.
-- Reads work. One row per node.
SELECT
  class AS node, MIN(y) AS low, MAX(y) AS high, SUM(weight * y) / SUM(weight) AS y, SUM(weight) AS w,
  each_i(SUM(weight * r_i), SUM(CASE WHEN r_i IS NULL THEN weight ELSE 0 END)),
  each_j(MIN(CASE WHEN ABS(x_j) < 1e300 THEN x_j END), MAX(CASE WHEN ABS(x_j) < 1e300 THEN x_j END))
FROM (SELECT class, y, $weight AS weight, each_i(r_i), each_j(x_j) FROM work AS t WHERE $among) AS t
GROUP BY class
