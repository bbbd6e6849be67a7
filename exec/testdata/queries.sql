CREATE TABLE t (id integer NOT NULL, g text, v bigint, m numeric(8,2))
----
count
0

INSERT INTO t VALUES (1, 'a', 10, 1.5), (2, 'a', NULL, -2.255), (3, 'b', 7, NULL), (4, NULL, 7, '0.1'), (5, 'b', 30, 99)
----
count
5

SELECT * FROM t ORDER BY v DESC, 1 DESC
----
id|g|v|m
2|a|NULL|-2.26
5|b|30|99.00
1|a|10|1.50
4|NULL|7|0.10
3|b|7|NULL

SELECT v AS id, t.id AS v FROM public.t ORDER BY id NULLS FIRST, v LIMIT 3 OFFSET 1
----
id|v
7|3
7|4
10|1

SELECT id FROM t ORDER BY v FETCH FIRST 1 ROW WITH TIES
----
id
3
4

SELECT DISTINCT ON (g) g, id FROM t ORDER BY g, v DESC
----
g|id
a|2
b|5
NULL|4

SELECT DISTINCT v FROM t ORDER BY v LIMIT ALL
----
v
7
10
30
NULL

SELECT g, count(*), count(v), sum(v) / count(*) AS exact, sum(id) / count(*) AS whole, avg(id), avg(m),
  max(m) FILTER (WHERE id < 5) FROM t GROUP BY 1 HAVING sum(id) > 3 ORDER BY sum(id)
----
g|count|count|exact|whole|avg|avg|max
NULL|1|1|7.0000000000000000|4|4.0000000000000000|0.10000000000000000000|0.10
b|2|2|18.5000000000000000|4|4.0000000000000000|99.0000000000000000|NULL

SELECT id % 2 AS odd, string_agg(g, '-' ORDER BY id DESC), id % 2 + 1 AS next,
  percentile_cont(0.25) WITHIN GROUP (ORDER BY v DESC), count(DISTINCT v) FROM t GROUP BY odd
----
odd|string_agg|next|percentile_cont|count
0|a|1|7|1
1|b-b-a|2|20|3

SELECT g, v, grouping(g, v), count(*) FROM t GROUP BY ROLLUP (g, v)
----
g|v|grouping|count
NULL|7|0|1
NULL|NULL|1|1
NULL|NULL|3|5
a|10|0|1
a|NULL|0|1
a|NULL|1|2
b|30|0|1
b|7|0|1
b|NULL|1|2

SELECT id, sum(v) OVER w, rank() OVER (w), lag(v, 1, 0.5) OVER w,
  count(*) OVER (w ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) FROM t WINDOW w AS (PARTITION BY g ORDER BY id) ORDER BY id
----
id|sum|rank|lag|count
1|10|1|0.5|2
2|10|2|10|2
3|7|1|0.5|2
4|7|1|0.5|1
5|37|2|7|2

SELECT g, sum(count(*)) OVER (ORDER BY g), (SELECT count(*) FROM t AS o WHERE o.g = t.g) AS n FROM t GROUP BY g ORDER BY g
----
g|sum|n
a|2|2
b|4|2
NULL|5|0

SELECT NULL AS x, '1' AS y UNION ALL SELECT 2.5, 3 UNION ALL VALUES (1, 2)
----
x|y
1|2
2.5|3
NULL|1

(SELECT v FROM t EXCEPT ALL SELECT 7) INTERSECT SELECT v FROM t WHERE id > 1
----
v
30
7
NULL

WITH a(k) AS (SELECT v FROM t), t AS (SELECT * FROM a) SELECT * FROM t UNION SELECT * FROM a ORDER BY k DESC
----
k
NULL
30
10
7

VALUES (1, 'a', NULL), (2.5, NULL, DATE '2020-01-01')
----
column1|column2|column3
1|a|NULL
2.5|NULL|2020-01-01

SELECT count(*), sum(n), min(n) FROM generate_series(3000, 1, -2) AS n
----
count|sum|min
1500|2251500|2

SELECT g FROM t GROUP BY v
---- error
column "g" must be in GROUP BY or inside an aggregate

SELECT (SELECT id FROM t)
---- error
more than one

SELECT 'x' AS k, count(*) FROM t WHERE false GROUP BY k
----
k|count

SELECT 1 AS one, g FROM t GROUP BY ROLLUP(one, g)
----
one|g
1|NULL
1|NULL
1|a
1|b
NULL|NULL

SELECT 1 FROM t HAVING true
----
?column?
1

SELECT -id AS id FROM t ORDER BY id
----
id
-5
-4
-3
-2
-1

SELECT id FROM t ORDER BY id LIMIT 1.5
----
id
1
2

SELECT g || 'x' || 'y' FROM t GROUP BY g || 'x'
----
?column?
NULL
axy
bxy

SELECT s / 4 AS exact, s::bigint / 4 AS whole FROM (SELECT coalesce(sum(v), 0) AS s FROM t) x
----
exact|whole
13.5000000000000000|13

SELECT round(avg(id)), avg(id)::int AS whole, round(avg(id) * 1.07, 2) AS cents, round(sum(v) / 4) AS quarter, round(avg(id::float8)) AS even
FROM t WHERE id IN (2, 3) OR v = 3
----
round|whole|cents|quarter|even
3|3|2.68|2|2

SELECT (SELECT max(v) FROM t u WHERE u.g = t.g) AS top, count(*) FROM t
GROUP BY (SELECT max(v) FROM t u WHERE u.g = t.g) HAVING (SELECT max(v) FROM t u WHERE u.g = t.g) > 10 ORDER BY 1
----
top|count
30|2

SELECT DISTINCT (SELECT 1) AS a, (SELECT 2) AS b, id IN (SELECT v - 6 FROM t WHERE v > 0) AS c FROM t ORDER BY id IN (SELECT v - 6 FROM t WHERE v > 0)
---- own
a|b|c
1|2|f
1|2|t

SELECT (timestamptz '2024-01-05 10:00 America/Lima' = '2024-01-05 03:00 PM UTC') AS same
----
same
t

SET TIME ZONE 'utc'
---- own
count
0

SET extra_float_digits = 3
---- own
count
0

SET search_path = public, pg_temp
---- refused
another value of search_path, which is always public

COMMIT
---- own
count
0

ROLLBACK
---- refused
transactions

-- Each order has its own pass over the rows.
SELECT g, string_agg(n::text, ',' ORDER BY n DESC) AS down, count(*), string_agg(n::text, ',' ORDER BY w, n) AS by_word,
  string_agg(DISTINCT w, '') AS words, mode() WITHIN GROUP (ORDER BY w DESC)
  FROM (VALUES (1, 'a', 'z'), (2, 'a', 'y'), (3, NULL, 'y'), (4, NULL, 'x'), (5, 'a', 'x')) v(n, g, w) GROUP BY ROLLUP (g)
----
g|down|count|by_word|words|mode
NULL|4,3|2|4,3|xy|y
NULL|5,4,3,2,1|5|4,5,2,3,1|xyz|y
a|5,2,1|3|5,2,1|xyz|z

-- A count of tiles may be a key of the partition.
SELECT n, ntile(k) OVER (PARTITION BY k ORDER BY n) AS tile FROM (VALUES (1, 1), (2, 1), (3, 2), (4, 2)) v(n, k)
----
n|tile
1|1
2|1
3|1
4|2

SELECT ntile(n) OVER (ORDER BY n) FROM (VALUES (1), (2)) v(n)
---- refused
may vary within a partition

SELECT n AS x, n AS y FROM (VALUES (1), (2)) v(n) GROUP BY GROUPING SETS (x, y)
---- refused
one expression
