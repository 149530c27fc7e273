-- While the open bins hold too many rows to sort, cut each into parts of equal width. A part's number tells its bin
-- and its order. The small term only keeps the product from underflowing. Reads pool. One row per row of it.
SELECT
  CAST(parent AS DOUBLE) * $stride + CASE WHEN scale > 0 THEN FLOOR((value - low + 1e-150) * scale) ELSE 0 END AS bin,
  value, each_c(c)
FROM pool
