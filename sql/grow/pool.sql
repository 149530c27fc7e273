-- The values in the open bins, in one scan or in one for each screen. Reads work, spans and open_bins.
-- One row per row and open bin that it is in.
union_over_scan(
  SELECT o.number AS parent, o.low, o.scale, p.value, each_c(p.c)
  FROM (
    SELECT
      s.origin, s.width, s.bits, pick_j(s.attribute, t.code_j) AS code, pick_j(s.attribute, t.x_j) AS value, each_c(t.c)
    FROM work AS t
    JOIN spans AS s ON s.node = t.class
    WHERE $screen
  ) AS p
  JOIN open_bins AS o ON o.address = p.origin + (p.code & -p.width)
  WHERE (p.bits >> (p.code >> 8)) % 2 > 0  -- with "= 1", PostgreSQL would plan for far too few rows
)
