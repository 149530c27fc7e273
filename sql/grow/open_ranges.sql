-- The codes that are open in any node, from which pool.sql's `$screen` is made. Reads open_bins. One row per range.
SELECT DISTINCT attribute, bin, width FROM open_bins
