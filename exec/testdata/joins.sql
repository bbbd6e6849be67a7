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
