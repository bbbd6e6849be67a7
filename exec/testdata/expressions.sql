CREATE TABLE e AS SELECT * FROM (VALUES (7, 2.5::float8, 12.345, 'Héllo wörld', TIMESTAMP '2024-02-29 13:05:09.25',
  DATE '2024-01-31'), (-7, 3, -0.5, 'a%b\', '1969-12-31 23:59:59', '2023-12-31'), (NULL, NULL, NULL, NULL, NULL, NULL)) v(i, f,
  m, s, ts, d)
----
count
3

SELECT i / 2, i % 4, -i ^ 2, i / 2.0 AS half, round(f), round(m), round(m, 2), m::int, f::int, div(m, 0.2), greatest(i, 0),
  nullif(i, 7), i BETWEEN SYMMETRIC 9 AND NULL AS open, i NOT IN (7, NULL) AS absent, (i, f) < (7, 3) AS before,
  i = ANY ('{7,8}') AS listed, CASE i WHEN 7 THEN '1.5' ELSE m END, m = '12.3451' AS exact, i & 3 << 1 AS bits FROM e
----
?column?|?column?|?column?|half|round|round|round|m|f|div|greatest|nullif|open|absent|before|listed|m|exact|bits
-3|-3|49|-3.5000000000000000|3|-1|-0.50|-1|3|-2|0|-7|NULL|NULL|t|f|-0.5|f|2
3|3|49|3.5000000000000000|2|12|12.35|12|2|61|7|NULL|NULL|f|t|t|1.5|f|6
NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|0|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL

SELECT substring(s FROM -1 FOR 4), position('l' IN s), trim(BOTH 'Hd' FROM s), s LIKE 'a\%%' AS escaped,
  s NOT ILIKE '_É%' AS other, s LIKE '%\' ESCAPE '' AS plain, s ~ '\yw' AS word, s SIMILAR TO '(H|a)_l%' AS similar,
  substring(s FROM '(l+)o'), s::varchar(3), s || i || '!' AS chain, concat(s, NULL, i > 0), regexp_replace(s, 'l', '<\&>') FROM e
----
substring|position|btrim|escaped|other|plain|word|similar|substring|s|chain|concat|regexp_replace
Hé|3|éllo wörl|f|f|f|t|t|ll|Hél|Héllo wörld7!|Héllo wörldt|Hé<l>lo wörld
NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL||NULL
a%|0|a%b\|t|t|t|f|f|NULL|a%b|a%b\-7!|a%b\f|a%b\

SELECT d + 1 AS next, d - DATE '2023-01-01' AS days, d + INTERVAL '1 month' AS month, d - INTERVAL '1' DAY AS eve,
  ts + '1 year 2 days 03:00' AS later, ts::timestamp(0), ts::date, ts::time, extract(year FROM d) / 10 AS decade,
  extract(second FROM ts), date_part('dow', d), date_trunc('month', d), ts AT TIME ZONE 'Europe/Oslo',
  ts AT TIME ZONE '+02' AS west, to_char(ts, 'DD Mon YYYY HH24:MI'), extract(day FROM ts - d) AS apart FROM e
----
next|days|month|eve|later|ts|ts|ts|decade|extract|date_part|date_trunc|timezone|west|to_char|apart
2024-01-01|364|2024-01-31 00:00:00|2023-12-30 00:00:00|1971-01-03 02:59:59|1969-12-31 23:59:59|1969-12-31|23:59:59|202.3000000000000000|59.000000|0|2023-12-01 00:00:00+00|1969-12-31 22:59:59+00|1970-01-01 01:59:59+00|31 Dec 1969 23:59|-19722
2024-02-01|395|2024-02-29 00:00:00|2024-01-30 00:00:00|2025-03-02 16:05:09.25|2024-02-29 13:05:09|2024-02-29|13:05:09.25|202.4000000000000000|9.250000|3|2024-01-01 00:00:00+00|2024-02-29 12:05:09.25+00|2024-02-29 15:05:09.25+00|29 Feb 2024 13:05|29
NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL

SELECT f || '!' AS spelled, (f * 0.402)::numeric(5,2), f / 0.5::real AS ratio FROM e
----
spelled|numeric|ratio
2.5!|1.01|5
3!|1.21|6
NULL|NULL|NULL

VALUES (1e3, -2147483648, 9223372036854775808, 1.005::numeric(4,2), 2.5::int, ' 12 '::int, 'of'::bool, '1e-3'::real,
  '-inf'::float8, 1e100 > 0::float8, '\x00ff'::bytea, ARRAY[1, NULL, 2], '{a,"b",NULL}'::text[])
----
column1|column2|column3|column4|column5|column6|column7|column8|column9|column10|column11|column12|column13
1000|-2147483648|9223372036854775808|1.01|3|12|f|0.001|-Infinity|t|\x00ff|{1,NULL,2}|{a,b,NULL}

VALUES (TIMESTAMPTZ '2024-06-01 12:00+05:30', TIMESTAMP '2024-06-01T12:00:00.1234567Z',
  TIMESTAMPTZ '2024-10-27 02:30 Europe/Oslo', TIMESTAMPTZ '2024-03-31 02:30 Europe/Oslo', TIME '1:05 PM', DATE '20240229',
  INTERVAL '1.5 hours', INTERVAL '2 3:04:05.5', INTERVAL 'PT1M30S', INTERVAL '90.7' MINUTE, INTERVAL '1:30' MINUTE TO SECOND)
----
column1|column2|column3|column4|column5|column6|column7|column8|column9|column10|column11
2024-06-01 06:30:00+00|2024-06-01 12:00:00.123457|2024-10-27 01:30:00+00|2024-03-31 01:30:00+00|13:05:00|2024-02-29|01:30:00|2 days 03:04:05.5|00:01:30|01:30:00|00:01:30

SELECT 1 / (i - 7) FROM e
---- error
division by zero

SELECT s::date AS day, b::boolean AS yes, to_date(y, 'DD/MM/YY') AS short, extract(epoch FROM s::timestamp)::bigint AS epoch,
  to_timestamp(y, 'DD/MM/YY') > '2000-01-01' AS late, s::timestamptz AT TIME ZONE 'CET' = s::timestamp + interval '1 hour' AS fixed
FROM (VALUES ('2024-07-01 23:00:00.5', ' Yes', '05/01/69'), ('1969-12-31', 'no', '05/01/70'), (NULL, 'true', NULL), (NULL, 'f', NULL)) v(s, b, y)
----
day|yes|short|epoch|late|fixed
1969-12-31|f|1970-01-05|-86400|f|t
2024-07-01|t|2069-01-05|1719874801|t|t
NULL|f|NULL|NULL|NULL|NULL
NULL|t|NULL|NULL|NULL|NULL
