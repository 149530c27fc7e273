-- What each node holds. Reads work, or held. One row per node and class (or side, when searching for surrogates).
SELECT class AS node, $label AS label, COUNT(*) AS n, $weighed AS w
FROM $rows AS t
WHERE $among
GROUP BY class, $label
