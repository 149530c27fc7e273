-- The open bins, each under the one number that pool_by_column.sql looks up. Reads open_bins. One row per open bin.
SELECT attribute, CAST(node AS $slot_type) * $slots + CAST(bin AS INTEGER) // width AS slot, number, low, scale
FROM open_bins
