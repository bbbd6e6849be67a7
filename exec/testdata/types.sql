CREATE TABLE t (id integer NOT NULL, g text, v bigint, m numeric(8,2), f float8, r real, d date, ts timestamp, z timestamptz,
  b boolean, sm smallint, tm time, iv interval)
----
count
0

INSERT INTO t VALUES (1, 'a', 10, 1.5, 0.5, 0.1, '2024-01-31', '2024-01-31 10:00:00.5', '2024-03-01 10:00+02', true, 3, '10:00',
  '1 hour'), (2, 'a', NULL, -2.255, -1.5, 2.5, '2023-02-28', '1960-05-06 23:59:59.999', NULL, 'no', -4, '23:59:59.5', '30 min'),
  (3, 'b', 7, NULL, 'NaN', NULL, NULL, NULL, '2020-01-01', NULL, NULL, NULL, NULL),
  (4, NULL, 7, '0.1', NULL, 1e10, '2000-02-29', '2000-02-29', '2000-02-29', false, 100, '00:00', '90 sec'),
  (5, 'b c', 30, 99, 1e20, -0, '1999-12-31', '2030-01-01 01:02:03', '1999-12-31 23:00-03', true, 0, '12:30', '5 sec')
----
count
5

SELECT id FROM t WHERE r IN (0.1, 2.5)
----
id
1
2

SELECT id FROM t WHERE z > '2020-01-01' OR z = DATE '2000-02-29' OR z < ts
----
id
1
4
5

SELECT id, b IS NOT TRUE, b IS UNKNOWN, NOT b, b AND NULL, b OR 'yes', v IS DISTINCT FROM 7, (v, g) IS NULL, (v, g) IS NOT NULL,
  b::int, id::boolean, b::text, b || 'x' FROM t
----
id|?column?|?column?|?column?|?column?|?column?|?column?|?column?|?column?|b|id|b|?column?
1|f|f|f|NULL|t|t|f|t|1|t|true|truex
2|t|f|t|f|t|t|f|f|0|t|false|falsex
3|t|t|NULL|NULL|t|f|f|t|NULL|t|NULL|NULL
4|t|f|t|f|t|f|f|f|0|t|false|falsex
5|f|f|f|NULL|t|t|f|t|1|t|true|truex

SELECT sm + 40000, v * 3, m * 1.005, m / 7, f * 2, r + 1, r * 0.5, r + r, m + f, m % 0.4, -m, +m, @ sm FROM t
----
?column?|?column?|?column?|?column?|?column?|?column?|?column?|?column?|?column?|?column?|?column?|?column?|?column?
39996|NULL|-2.27130|-0.32285714285714285714|-3|3.5|1.25|5|-3.76|-0.26|2.26|-2.26|4
40000|90|99.49500|14.1428571428571429|2e+20|1|0|0|1e+20|0.20|-99.00|99.00|0
40003|30|1.50750|0.21428571428571428571|1|1.1000000014901161|0.05000000074505806|0.2|2|0.30|-1.50|1.50|3
40100|21|0.10050|0.01428571428571428571|NULL|10000000001|5000000000|2e+10|NULL|0.10|-0.10|0.10|100
NULL|21|NULL|NULL|NaN|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL

SELECT id, count(*) OVER (ORDER BY d RANGE BETWEEN INTERVAL '400 days' PRECEDING AND CURRENT ROW),
  count(*) OVER (ORDER BY ts RANGE '10000 days' PRECEDING),
  count(*) OVER (ORDER BY m RANGE BETWEEN 1.4 PRECEDING AND '1.4' FOLLOWING),
  sum(id) OVER (ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) FROM t
----
id|count|count|count|sum
1|2|2|2|15
2|1|1|1|15
3|1|1|1|15
4|2|1|2|15
5|1|2|1|15

SELECT id, ts + iv, ts - ts, d - 1, 1 + d, d + iv, d - ts < iv, z + INTERVAL '1 day', iv * 2, iv / 4, iv * 1.5, iv + iv,
  iv > '10 min', iv + '1 sec', d + id * INTERVAL '1 month', INTERVAL '1 year' + d, ts - INTERVAL '1 month 1 day',
  ts - '2000-01-01' > iv FROM t
----
id|?column?|?column?|?column?|?column?|?column?|?column?|?column?|?column?|?column?|?column?|?column?|?column?|?column?|?column?|?column?|?column?|?column?
1|2024-01-31 11:00:00.5|00:00:00|2024-01-30|2024-02-01|2024-01-31 01:00:00|t|2024-03-02 08:00:00+00|02:00:00|00:15:00|01:30:00|02:00:00|t|01:00:01|2024-02-29 00:00:00|2025-01-31 00:00:00|2023-12-30 10:00:00.5|t
2|1960-05-07 00:29:59.999|00:00:00|2023-02-27|2023-03-01|2023-02-28 00:30:00|f|NULL|01:00:00|00:07:30|00:45:00|01:00:00|t|00:30:01|2023-04-28 00:00:00|2024-02-28 00:00:00|1960-04-05 23:59:59.999|f
3|NULL|NULL|NULL|NULL|NULL|NULL|2020-01-02 00:00:00+00|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL
4|2000-02-29 00:01:30|00:00:00|2000-02-28|2000-03-01|2000-02-29 00:01:30|t|2000-03-01 00:00:00+00|00:03:00|00:00:22.5|00:02:15|00:03:00|f|00:01:31|2000-06-29 00:00:00|2001-02-28 00:00:00|2000-01-28 00:00:00|t
5|2030-01-01 01:02:08|00:00:00|1999-12-30|2000-01-01|1999-12-31 00:00:05|t|2000-01-02 02:00:00+00|00:00:10|00:00:01.25|00:00:07.5|00:00:10|f|00:00:06|2000-05-31 00:00:00|2000-12-31 00:00:00|2029-11-30 01:02:03|t

SELECT extract(epoch FROM ts), extract(epoch FROM d), extract(epoch FROM iv), extract(milliseconds FROM ts),
  extract(microseconds FROM ts), extract(week FROM d), extract(isodow FROM d), extract(doy FROM d), extract(quarter FROM z),
  extract(hour FROM tm), extract(century FROM d), extract(decade FROM d), extract(minute FROM iv), extract(second FROM iv),
  extract(isoyear FROM d), extract(timezone FROM z) FROM t
----
extract|extract|extract|extract|extract|extract|extract|extract|extract|extract|extract|extract|extract|extract|extract|extract
-304646400.001000|1677542400|1800.000000|59999.000|59999000|9|2|59|NULL|23|21|202|30|0.000000|2023|NULL
1706695200.500000|1706659200|3600.000000|500.000|500000|5|3|31|1|10|21|202|0|0.000000|2024|0
1893459723.000000|946598400|5.000000|3000.000|3000000|52|5|365|1|12|20|199|0|5.000000|1999|0
951782400.000000|951782400|90.000000|0.000|0|9|2|60|1|0|20|200|1|30.000000|2000|0
NULL|NULL|NULL|NULL|NULL|NULL|NULL|NULL|1|NULL|NULL|NULL|NULL|NULL|NULL|0

SELECT regexp_replace('aXbX', 'x', '-', 'gi'), regexp_replace('abab', '(a)(b)', '\2\1', 2), regexp_replace('aaa', 'a', 'b', 1,
  2), regexp_count('abab', 'a'), regexp_substr('ab12cd34', '\d+', 1, 2), regexp_instr('abc', 'c'), regexp_like('A', 'a', 'i'),
  regexp_split_to_array('a,b', ','), convert_from('\x61', 'UTF8'), convert_to('a', 'UTF8'), length('\x0102'::bytea)
----
regexp_replace|regexp_replace|regexp_replace|regexp_count|regexp_substr|regexp_instr|regexp_like|regexp_split_to_array|convert_from|convert_to|length
a-b-|abba|aba|2|34|3|t|{a,b}|a|\x61|2

SELECT round(2.5), round(-2.5), round(2.5::float8), round(1234.567, -2), round(1234, -2), round(1.5, 3), trunc(1.999, 1),
  ceil(-1.5), floor(-1.5), sign(-2.5), abs(-3), mod(7, 2), sqrt(2), power(2, -1), exp(1), ln(10), log(100), log(2, 8), pi(),
  cbrt(27), div(-7, 2), round(5) / 2, factorial(20), degrees(pi()), 5 # 3, ~5, 1 << 4, num_nulls(1, NULL), |/ 16
----
round|round|round|round|round|round|trunc|ceil|floor|sign|abs|mod|sqrt|power|exp|ln|log|log|pi|cbrt|div|?column?|factorial|degrees|?column?|?column?|?column?|num_nulls|?column?
3|-3|2|1200|1200|1.500|1.9|-1|-2|-1|3|1|1.4142135623730951|0.5|2.718281828459045|2.302585092994046|2|3.0000000000000000|3.141592653589793|3.0000000000000004|-3|2.5|2432902008176640000|180|6|-6|16|1|4

SELECT d + tm AS at, tm + iv AS later, iv + tm AS again, tm - iv AS sooner, tm - '00:00' AS since, id << 33 AS shifted,
  id ^ -sm AS power FROM t WHERE id <> 4
----
at|later|again|sooner|since|shifted|power
1999-12-31 12:30:00|12:30:05|12:30:05|12:29:55|12:30:00|10|1
2023-02-28 23:59:59.5|00:29:59.5|00:29:59.5|23:29:59.5|23:59:59.5|4|16
2024-01-31 10:00:00|11:00:00|11:00:00|09:00:00|10:00:00|2|1
NULL|NULL|NULL|NULL|NULL|6|NULL
