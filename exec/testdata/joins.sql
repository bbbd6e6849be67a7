CREATE TABLE t (id integer NOT NULL, g text, v bigint, m numeric(8,2))
----
count
0

INSERT INTO t VALUES (1, 'a', 10, 1.5), (2, 'a', NULL, -2.255), (3, 'b', 7, NULL), (4, NULL, 7, '0.1'), (5, 'b', 30, 99)
----
count
5

CREATE TABLE u (id bigint, w text)
----
count
0

INSERT INTO u VALUES (1, 'x'), (1, 'y'), (3, 'z'), (9, 'n'), (NULL, 'q')
----
count
5

SELECT * FROM t FULL JOIN u USING (id)
----
id|g|v|m|w
1|a|10|1.50|x
1|a|10|1.50|y
2|a|NULL|-2.26|NULL
3|b|7|NULL|z
4|NULL|7|0.10|NULL
5|b|30|99.00|NULL
9|NULL|NULL|NULL|n
NULL|NULL|NULL|NULL|q

SELECT j.*, u.id FROM t NATURAL RIGHT JOIN u JOIN t AS o USING (v) AS j
----
v|id
10|1
10|1
7|3
7|3

SELECT a.id, top.w FROM t a LEFT JOIN LATERAL (SELECT w FROM u WHERE u.id = a.id ORDER BY w DESC LIMIT 1) top ON true
----
id|w
1|y
2|NULL
3|z
4|NULL
5|NULL

SELECT id, id IN (SELECT id FROM u) AS there, v > ALL (SELECT id FROM u WHERE id < 9) AS above,
  EXISTS (SELECT * FROM u WHERE u.id = t.id) FROM t
----
id|there|above|exists
1|t|t|t
2|NULL|NULL|f
3|t|t|t
4|NULL|t|f
5|NULL|t|f

SELECT id FROM t WHERE id NOT IN (SELECT id FROM u)
----
id

SELECT id, a.id, b.id, c.id FROM u a FULL JOIN t b USING (id) FULL JOIN (VALUES (9), (20)) c(id) USING (id)
----
id|id|id|id
1|1|1|NULL
1|1|1|NULL
20|NULL|NULL|20
2|NULL|2|NULL
3|3|3|NULL
4|NULL|4|NULL
5|NULL|5|NULL
9|9|NULL|9
NULL|NULL|NULL|NULL

SELECT t.id, u.w, x.* FROM t, u JOIN LATERAL (SELECT t.id + u.id AS s) x ON x.s = 4
----
id|w|s
1|z|4
3|x|4
3|y|4

SELECT id, (WITH c AS (SELECT * FROM u WHERE u.id = t.id) SELECT count(*) FROM c, c c2) FROM t
----
id|count
1|4
2|0
3|1
4|0
5|0

SELECT g, count(*) IN (SELECT id FROM u) FROM t GROUP BY g
----
g|?column?
NULL|t
a|NULL
b|NULL

SELECT id, (SELECT count(*) FROM u WHERE u.id = t.id), (SELECT t.id IS NULL) FROM t GROUP BY ROLLUP(id)
----
id|count|?column?
1|2|f
2|0|f
3|1|f
4|0|f
5|0|f
NULL|0|t

SELECT id FROM t WHERE (id, g) NOT IN ((1, 'a'), (3, NULL))
----
id
2
4
5

SELECT id FROM t WHERE v >= (SELECT 0.5 * sum(id) FROM u WHERE u.id = t.id)
----
id
1
3

SELECT id FROM t WHERE (id, g) NOT IN ((4, 'z'), (3, NULL), (2, 'a'), (3, 'a'), (4, 'a'), (5, 'a'), (6, 'a'), (7, 'a'), (8, 'a'),
  (9, 'a'), (10, 'a'), (11, 'a'), (12, 'a'), (13, 'a'), (14, 'a'), (15, 'a'), (16, 'a'), (17, 'a'), (18, 'a'), (19, 'a'),
  (20, 'a'), (21, 'a'), (22, 'a'), (23, 'a'), (24, 'a'), (25, 'a'), (26, 'a'), (27, 'a'), (28, 'a'), (29, 'a'), (30, 'a'),
  (31, 'a'), (32, 'a'), (33, 'a'), (34, 'a'))
----
id
1
5
