CREATE TABLE t (id integer NOT NULL, g text, v bigint, m numeric(8,2))
----
count
0

INSERT INTO t VALUES (1, 'a', 10, 1.5), (2, 'a', NULL, -2.255), (3, 'b', 7, NULL), (4, NULL, 7, '0.1'), (5, 'b', 30, 99)
----
count
5

INSERT INTO t (m, id) SELECT '3', max(id) + 1 FROM t
----
count
1

INSERT INTO t VALUES (7), (8)
----
count
2

INSERT INTO t VALUES (9, 9, DEFAULT, 1 + 1), (10, 'x', 2.5, -0.005)
----
count
2

INSERT INTO t (g) VALUES ('no id')
---- error
column "id" is not nullable

INSERT INTO t VALUES (11, 'fine', 0, 0), (12, 'too large', 0, 1000000)
---- error
out of range for numeric(8,2)

DELETE FROM t WHERE v = 7
----
count
2

DELETE FROM t AS x WHERE id IN (SELECT max(id) - 2 FROM t) OR x.id = 1
----
count
2

CREATE TABLE gone (k) AS VALUES (7), (99)
----
count
2

DELETE FROM t USING gone WHERE k = id
----
count
1

SELECT * FROM t
----
id|g|v|m
10|x|3|-0.01
2|a|NULL|-2.26
5|b|30|99.00
6|NULL|NULL|3.00
9|9|NULL|2.00

SELECT id FROM t
---- own
id
2
5
6
9
10

CREATE TABLE t (x int)
---- error
already exists

CREATE TABLE IF NOT EXISTS t AS SELECT 1
----
count
0

CREATE TABLE codes (c varchar(2), l integer[], LIKE gone)
----
count
0

INSERT INTO codes VALUES ('éé', '{1,2}'), ('a', ARRAY[3])
----
count
2

INSERT INTO codes VALUES ('abc')
---- error
too long for column "c"

INSERT INTO codes SELECT repeat(c, 2) FROM codes
---- error
too long

SELECT c, l[2], l[0] FROM codes
----
c|l|l
a|NULL|NULL
éé|2|NULL

SELECT column_name, ordinal_position, is_nullable, data_type, character_maximum_length, numeric_precision,
  numeric_scale FROM information_schema.columns WHERE table_name = 't' OR column_name = 'c'
----
column_name|ordinal_position|is_nullable|data_type|character_maximum_length|numeric_precision|numeric_scale
c|1|YES|character varying|2|NULL|NULL
g|2|YES|text|NULL|NULL|NULL
id|1|NO|integer|NULL|32|0
m|4|YES|numeric|NULL|8|2
v|3|YES|bigint|NULL|64|0

DROP TABLE gone, gona
---- error
no such table: "gona"; did you mean "gone"?

TRUNCATE gone, codes
---- own
count
4

DROP TABLE IF EXISTS gone, gona
----
count
0

CREATE TEMP TABLE t AS SELECT 1 AS "One"
---- own
count
1

INSERT INTO t VALUES (2)
---- own
count
1

SELECT ONE FROM t
---- own
One
1
2

SHOW TABLES
---- own
table_schema|table_name
pg_temp|t
public|codes
public|t

DROP TABLE t
---- own
count
0

DELETE FROM t
---- own
count
5

SELECT * FROM t
---- own
id|g|v|m
