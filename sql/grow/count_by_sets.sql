-- Step 1 on DuckDB and PostgreSQL: count.sql with a scan for each batch of attributes, which share its filter.
-- Reads work, whole or in parts. One row per part, node, attribute and bin.
--
-- GROUPING has a bit for each attribute of the batch, and only that of the row's own attribute is 0.
-- On PostgreSQL the rows come in order of node, so that the cells being added to stay in the processor's cache.
-- Where only one node is counted, it is a constant and no key.
union_over_batch(union_over_part(
  SELECT
    $node AS node, CASE GROUPING(each_j(bin_j)) repeat_j(WHEN $mask THEN j) END AS attribute,
    COALESCE(each_j(bin_j)) AS bin, $low AS low, $high AS high, each_stat(CAST($total AS DOUBLE) AS stat)
  FROM (
    SELECT t.class AS node, each_j($bin AS bin_j $values), each_c(t.c) FROM $rows AS t WHERE $counted $in_order
  ) AS binned
  GROUP BY each_key(key), GROUPING SETS (each_j(bin_j))
))
