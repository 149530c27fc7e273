-- How much is still open and, at the first look, between which codes. Reads open_bins. One row per attribute.
SELECT attribute, COUNT(*) AS bins, SUM(bin_n) AS n, MIN(bin) AS first_code, MAX(bin + width) - 1 AS last_code
FROM open_bins
GROUP BY attribute
ORDER BY attribute NULLS FIRST
