CREATE TABLE c AS SELECT * FROM (VALUES (1, 0.285::float8, 0.1::real, 2.5, 'ab', DATE '2024-01-31'),
  (2, 1e15, 1e6, -0.5, 'abc', '2023-12-30'), (3, '-Infinity', NULL, NULL, NULL, NULL)) v(i, f, r, m, s, d)
----
count
3

-- A length, a position, a bucket and a number of days are integers, so their sums divide as integers do.
SELECT sum(length(s)) / count(*) AS letters, sum(position('b' IN s)) / count(*) AS place, sum(n) / count(*) AS bucket,
  sum(d - DATE '2024-01-01') / count(*) AS days FROM (SELECT *, ntile(2) OVER (ORDER BY i) AS n FROM c) t
----
letters|place|bucket|days
1|1|1|9

-- A float becomes a decimal by 15 digits, and a real by 6.
SELECT round((f * 100)::numeric) AS percent, (f + 0.1 + 0.2)::numeric = 0.585 AS same, (r / 3::real)::numeric AS third,
  (f / 1e30)::numeric(38,33) * 1e30 AS tiny, 1234567.8::real::numeric AS constant FROM c WHERE i < 3
----
percent|same|third|tiny|constant
100000000000000000|f|333333|1000000000000000.000000000000000000000000000000000|1234570
29|t|0.0333333|0.285000000000000000000000000000000|1234570

SELECT f || '!' AS double, r || '!' AS real, -(i - 1.0::float8) || '!' AS whole, coalesce(r, 0) || '!' AS stays_real,
  round(i, 2) || '!' AS places, round(power(m, 1)) AS away, sqrt(m * m)::int AS root FROM c
----
double|real|whole|stays_real|places|away|root
-Infinity!|NULL|-2!|0!|3.00!|NULL|NULL
0.285!|0.1!|-0!|0.1!|1.00!|3|3
1e+15!|1e+06!|-1!|1e+06!|2.00!|-1|1

SELECT r FROM c UNION SELECT 0.1
----
r
0.1
1e+06
NULL

SELECT n / 4 AS quarter FROM (SELECT 7::bigint AS n) a FULL JOIN (SELECT sum(i::bigint) AS n FROM c) b USING (n)
----
quarter
1.5000000000000000
1.7500000000000000

SELECT t::date AS day, t::timestamp AS wall, t::timestamptz AS instant FROM (VALUES ('2024-02-29T23:30:00Z'), ('20240229'),
  ('2024/2/9 01:02:03 -0530'), ('2024-02-29 23:59:59.9999999 UTC'), ('2024-02-29 00:00:00.0000025')) v(t)
----
day|wall|instant
2024-02-09|2024-02-09 01:02:03|2024-02-09 06:32:03+00
2024-02-29|2024-02-29 00:00:00.000002|2024-02-29 00:00:00.000002+00
2024-02-29|2024-02-29 00:00:00|2024-02-29 00:00:00+00
2024-02-29|2024-02-29 23:30:00|2024-02-29 23:30:00+00
2024-02-29|2024-03-01 00:00:00|2024-03-01 00:00:00+00

SELECT ('2024130' || i)::date FROM c
---- error
has no result

-- A pattern takes the longest match, or the shortest if its first quantifier is lazy.
SELECT regexp_replace(t, 'Mr|Mrs', '') AS longest, substring(t FROM '\d+|\d+\.\d+') || '!' AS number,
  regexp_replace(t, '^.*?s\s*', '<\&>') AS shortest, regexp_replace(t, '(M|N).*?s', '<\&>') AS alternatives,
  regexp_replace(t, 's*', '-', 'g') AS touching, t ~ '\u004d\x72' AS escapes, E'\x0b' || t ~ '^[\s]' AS space,
  regexp_count(t || E'\nz', '[^-]+', 1, 'n') AS lines FROM (VALUES ('Mrs  Ross 12.5'), ('')) v(t)
----
longest|number|shortest|alternatives|touching|escapes|space|lines
  Ross 12.5|12.5!|<Mrs>  Ross 12.5|<Mrs  Ross> 12.5|-M-r-- - -R-o-- -1-2-.-5-|t|t|2
|NULL|||-|f|t|1

SELECT s ~ ('^' || 'a' || 'b$') AS joined, d + (2 || ' months')::interval AS later FROM c
----
joined|later
NULL|NULL
f|2024-02-29 00:00:00
t|2024-03-31 00:00:00

-- A written integer counts only its own digits, which leaves a wide decimal its places.
SELECT x * 100 = 0.00123456 AS product, x / 10 = 0.00000123456 AS quotient FROM (SELECT 0.0000123456::numeric(38,18) AS x FROM c WHERE i = 1) t
----
product|quotient
t|t
