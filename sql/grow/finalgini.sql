-- Step 3. Each attribute's best split, ranked; rank 1 is the node's winner. Gains within the tolerance tie, and a tie
-- goes to the earlier attribute, then to the lower threshold or earlier subset, then to missing rows on the left.
-- Reads classgini and frontier. One row per node and attribute that has a legal split.
WITH best AS (
  SELECT node, attribute, MAX(CASE WHEN legal = 1 THEN gain END) AS gain, MAX(gain) AS unrestricted
  FROM classgini
  GROUP BY node, attribute
),
contenders AS (
  SELECT
    c.node, c.attribute, c.ordering, c.ordinal, c.missing_left, c.gaps, c.high, c.next_low, c.n_left, c.n_right,
    c.impurity, c.gain, $lean AS lean, b.unrestricted, f.listed, each_told(c.left_told),
    FLOOR((MAX(b.gain) OVER (PARTITION BY c.node) - b.gain) / f.tolerance + 1e-3) AS behind,
    -- A split is here once per look that reached it, and the last look knows its neighbouring values.
    ROW_NUMBER() OVER (
      PARTITION BY c.node, c.attribute
      ORDER BY c.ordering NULLS FIRST, c.ordinal NULLS FIRST, c.missing_left DESC, c.look DESC, c.high NULLS FIRST
    ) AS turn
  FROM classgini AS c
  JOIN best AS b ON b.node = c.node AND b.attribute = c.attribute
  JOIN frontier AS f ON f.node = c.node
  WHERE c.legal = 1 AND c.gain >= b.gain - f.tolerance
),
ranked AS (
  SELECT c.*, ROW_NUMBER() OVER (PARTITION BY node ORDER BY behind NULLS FIRST, attribute NULLS FIRST) AS ranking
  FROM contenders AS c
  WHERE turn = 1
)
SELECT
  node, attribute, ordering, ordinal, missing_left, gaps, high, next_low, n_left, n_right, impurity, gain,
  ranking, unrestricted, lean, each_told(left_told)
FROM ranked
WHERE ranking = 1 OR listed = 1
