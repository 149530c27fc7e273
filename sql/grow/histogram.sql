-- Only the smaller child of each split was counted: the larger one is its parent less its sibling. Bins also merge
-- here, as a smaller node needs fewer. Each keeps the extremes that it had at the root, which still enclose it.
-- Reads counts, parents, transfers and grains. One row per searched node, attribute and bin, named by its first code.
--
-- HAVING drops the cells that go to no node. With inner joins, PostgreSQL would expect a few rows, and sort them all.
SELECT node, attribute, code - code % width AS bin, MIN(low) AS low, MAX(high) AS high, each_stat(SUM(stat) AS stat)
FROM (
  SELECT
    t.node, h.attribute, h.bin * CASE WHEN h.counted = 1 THEN g.width ELSE 1 END AS code, g.width,
    h.low, h.high, each_stat(t.sign * h.stat AS stat)
  FROM (
    union_over_part(
      SELECT node, attribute, CAST(bin AS INTEGER) AS bin, $counted AS counted, low, high, each_stat(stat) FROM part
    )
  ) AS h
  LEFT JOIN transfers AS t ON t.source = h.node AND t.counted = h.counted
  LEFT JOIN grains AS g ON g.attribute = h.attribute
) AS signed
GROUP BY node, attribute, code - code % width
HAVING SUM(signed.n) > 0
