-- The rows again, in a table that PostgreSQL's parallel workers can read. Reads keyed or work.
-- One row per row of it.
SELECT * FROM $rows AS t
