-- Step 1 on DuckDB and PostgreSQL: count.sql with a scan for each batch of attributes, which share its filter.
-- Reads work. One row per node, attribute and bin, for each part of the table that is scanned on a core of its own.
--
-- GROUPING has a bit for each attribute of the batch, and only that of the row's own attribute is 0.
-- On PostgreSQL the rows come in order of node, so that the cells being added to stay in the processor's cache.
-- Where only one node is counted, it is a constant and no key.
union_over_batch(union_over_part(
  SELECT
    $node AS node, CASE GROUPING($names) $attributes END AS attribute, COALESCE($names) AS bin, $low AS low, $high AS high,
    each_stat(CAST($total AS DOUBLE) AS stat)
  FROM (SELECT t.class AS node, $bins, each_c(t.c) FROM $rows AS t WHERE $counted $in_order) AS binned
  GROUP BY each_key(key), GROUPING SETS ($names)
))
