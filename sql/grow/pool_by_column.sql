-- pool.sql with a scan for each attribute that is still open, which looks its codes up directly. That is faster
-- where a scan is cheap. Reads work and open_codes. One row per row and open bin that it is in.
union_over_j(
  SELECT o.number AS parent, o.low, o.scale, t.x_j AS value, each_c(t.c)
  FROM work AS t
  CROSS JOIN open_codes AS o  -- so spelt, SQLite keeps the rows as the outer loop
  WHERE o.slot = CAST(t.class AS $slot_type) * $slots + ($bin) AND o.attribute = j AND $within
)
