-- Step 4. Give the rows of each split's smaller child their new class; the larger child keeps its parent's.
-- Reads splits; changes work, or held.
UPDATE work AS t SET class = s.new_class FROM splits AS s WHERE s.node = t.class AND moves()
