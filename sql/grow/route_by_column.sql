-- route.sql where it is quicker to write the whole column than to pick out the rows that change.
UPDATE work AS t SET class = CASE WHEN moves() THEN s.new_class ELSE t.class END FROM splits AS s WHERE s.node = t.class
