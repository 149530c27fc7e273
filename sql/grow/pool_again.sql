-- pool.sql for a further look, when the open bins are parts of the last ones.
-- Reads parts and open_bins. One row per row and open bin that it is in.
SELECT o.number AS parent, o.low, o.scale, p.value, each_c(p.c)
FROM parts AS p
CROSS JOIN open_bins AS o  -- so spelt, SQLite keeps the rows as the outer loop
WHERE o.address = p.bin
