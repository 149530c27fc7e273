-- pool.sql for a few attributes at a time, as few rows then pass each scan's screen.
SELECT * FROM $selects AS batches
