-- Step 4. Give the rows of each split's smaller child their new class; the larger child keeps its parent's. A row's side
-- is that of the first question that can place it, else the node's default. Reads splits; changes work, or held.
UPDATE work AS t
SET class = s.new_class
FROM splits AS s
WHERE s.node = t.class AND COALESCE(each_question(question), s.missing_left = 1) = (s.left_moves = 1)
