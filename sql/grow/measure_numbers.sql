-- What each new node holds. Equal extremes prove a node pure, whatever rounding does to its sums.
-- Reads work. One row per node.
SELECT class AS node, MIN(y) AS low, MAX(y) AS high, each_stat($total AS stat)
FROM work AS t
WHERE $among
GROUP BY class
