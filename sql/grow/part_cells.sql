-- A closer look at the open bins: the statistics of each part or, at the last look, of each value, ready for classgini
-- again. Reads open_bins, and parts or pool. One row per part or value.
SELECT o.node, o.attribute, 0 AS ordering, c.bin, c.low, c.high, each_stat(c.stat), each_run(o.skipped_run)
FROM open_bins AS o
CROSS JOIN (  -- so spelt, SQLite indexes the cells; otherwise it scans every open bin for each of them
  SELECT $parent AS parent, $bin AS bin, $low AS low, $high AS high, each_stat(CAST($total AS DOUBLE) AS stat)
  FROM $rows
  GROUP BY $keys
) AS c
WHERE c.parent = o.number
