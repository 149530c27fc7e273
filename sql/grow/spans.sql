-- Roughly where an attribute's open bins are: a bit for each span of 256 codes that they touch. A bin is part of one
-- span, or is several whole ones. Reads open_bins. One row per node and attribute.
SELECT node, attribute, width, MIN(origin) AS origin, CAST(SUM(DISTINCT bits) AS BIGINT) AS bits
FROM (
  SELECT
    node, attribute, width, address - bin AS origin,
    ((CAST(1 AS BIGINT) << LEAST((width + 255) >> 8, 62 - span)) - 1) << span AS bits
  FROM (SELECT o.*, CAST(bin AS INTEGER) >> 8 AS span FROM open_bins AS o) AS placed
) AS marked
GROUP BY node, attribute, width
