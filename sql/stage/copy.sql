-- The rows again: in a table that PostgreSQL's parallel workers can read, or with a deferred column written out.
-- Reads keyed or work. One row per row of it.
SELECT * FROM $rows AS t
