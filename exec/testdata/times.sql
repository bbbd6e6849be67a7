CREATE TABLE visits AS SELECT * FROM (VALUES (1, TIMESTAMP '2024-01-31 13:05:09.25'), (2, '2024-03-10 07:30'), (3, '2024-03-31'),
  (4, NULL)) v(n, at)
----
count
4

-- A day that one month lacks stays lost.
SELECT month, count(n) FROM generate_series(TIMESTAMP '2023-12-31', '2024-04-01', '1 month') month
  LEFT JOIN visits ON date_trunc('month', at) = date_trunc('month', month) GROUP BY month
----
month|count
2023-12-31 00:00:00|0
2024-01-31 00:00:00|1
2024-02-29 00:00:00|0
2024-03-29 00:00:00|2

SELECT * FROM generate_series(DATE '2024-03-01' + 1, '2024-02-28', INTERVAL '-36 hours') day ORDER BY day
----
day
2024-02-28 00:00:00+00
2024-02-29 12:00:00+00
2024-03-02 00:00:00+00

SELECT * FROM generate_series(DATE '2024-03-01', '2024-04-01', '0 months')
---- error
cannot be 0

SELECT date_bin('15 minutes', at, '2001-01-01 00:01') AS bin, date_trunc('day', at, 'america/new_york') AS local_day,
  at AT TIME ZONE 'PST' AS fixed, at AT TIME ZONE 'UTC+3' AS west, at + (n || ' months')::interval AS spelled,
  at - make_interval(days => n, secs => 0.5) AS made, at - '2024-01-01' > INTERVAL '3 months' AS ninety_days FROM visits
----
bin|local_day|fixed|west|spelled|made|ninety_days
2024-01-31 13:01:00|2024-01-31 05:00:00+00|2024-01-31 21:05:09.25+00|2024-01-31 16:05:09.25+00|2024-02-29 13:05:09.25|2024-01-30 13:05:08.75|f
2024-03-10 07:16:00|2024-03-10 05:00:00+00|2024-03-10 15:30:00+00|2024-03-10 10:30:00+00|2024-05-10 07:30:00|2024-03-08 07:29:59.5|f
2024-03-30 23:46:00|2024-03-30 04:00:00+00|2024-03-31 08:00:00+00|2024-03-31 03:00:00+00|2024-06-30 00:00:00|2024-03-27 23:59:59.5|f
NULL|NULL|NULL|NULL|NULL|NULL|NULL

SELECT to_char(at, 'YYYY-"Q"Q FMDD.FMMM MON Month,FMday D') AS day, to_char(at, 'FMHH12:MI:SS.MS am Z \"Mm\"') AS clock,
  to_timestamp(n || ' MARCH 2024 01:30 PM', 'DD Month YYYY HH24:MI AM') AS read,
  to_timestamp(n || ':30', 'HH24:MI') < '0001-01-01' AS no_year FROM visits
----
day|clock|read|no_year
2024-Q1 10.3 MAR March    ,sunday 1|7:30:00.000 am Z "Mm"|2024-03-02 13:30:00+00|t
2024-Q1 31.1 JAN January  ,wednesday 4|1:05:09.250 pm Z "Mm"|2024-03-01 13:30:00+00|t
2024-Q1 31.3 MAR March    ,sunday 1|12:00:00.000 am Z "Mm"|2024-03-03 13:30:00+00|t
NULL|NULL|2024-03-04 13:30:00+00|t

SELECT to_char(at, 'IDDD') FROM visits
---- refused
the pattern "IDDD"

SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY n) AS up, percentile_disc(0.5) WITHIN GROUP (ORDER BY n DESC) AS down,
  percentile_disc(0) WITHIN GROUP (ORDER BY n) AS first, percentile_disc(0.34) WITHIN GROUP (ORDER BY at) AS at FROM visits
----
up|down|first|at
2|3|1|2024-03-10 07:30:00

SELECT n || chr(233) COLLATE "C" AS last FROM visits v WHERE NOT EXISTS (SELECT FROM visits WHERE n > v.n)
----
last
4é

SELECT avg(at::timestamp(0) - TIMESTAMP(0) '2024-01-31 13:05:08') AS fraction FROM visits WHERE n < 3
----
fraction
19 days 09:12:26.5
