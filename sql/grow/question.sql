-- Does the row t go left at the r-th question of its node s: the split itself, then each surrogate? NULL if that
-- question cannot place it. A category's key is in one of two lists, or in neither if the node never saw it.
CREATE MACRO by_threshold(r) AS pick_j(s.attribute_r, t.x_j <= s.threshold_r) = (s.forward_r = 1);

CREATE MACRO category_key(r) AS s.base_r + pick_g(s.attribute_r, CAST(t.x_g AS BIGINT));

CREATE MACRO by_category(r) AS
  CASE WHEN category_key(r) IN ($left_keys) THEN TRUE WHEN category_key(r) IN ($right_keys) THEN FALSE END;

-- A row's side is that of the first question that can place it, else the node's default.
CREATE MACRO moves() AS COALESCE(each_question(question), s.missing_left = 1) = (s.left_moves = 1);
