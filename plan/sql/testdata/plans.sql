SELECT a, b + 1, a::text, 1::bigint, abs(c), CASE WHEN a > 0 THEN 1 END, (SELECT max(u) FROM rich), NULL, ARRAY[1, 2.5] FROM t
SELECT "Case", "case", mixed, n.MIXED FROM names n
SELECT ?, a FROM t WHERE a=?-1 AND b IN (?, ?) AND c = ANY (?) AND '?' LIKE ?||'%' ORDER BY a LIMIT?
SELECT z + $1, z > $2, m * $3, substring(s FROM $4), date_trunc($5, z), coalesce($6, d), $7::date FROM rich WHERE $8 IS NULL OR u = $8
SELECT string_agg(s, ?), percentile_cont(?) WITHIN GROUP (ORDER BY m), sum(count(*)) OVER (ROWS ? PRECEDING) FROM rich
SELECT * FROM t WHERE a < 24 AND DATE '1998-12-01' - INTERVAL '90' DAY < DATE '1994-01-01' + INTERVAL '1' YEAR AND b NOT BETWEEN 0x10 AND 1_000
SELECT z > '2020-06-01 02:00', z - INTERVAL '1 month 1 day', m = '1.005', l[1].x, set_keys(d, ARRAY['a']) FROM rich
WITH s AS (SELECT a, sum(b) AS total FROM t GROUP BY a) SELECT a, total / 2 FROM s WHERE total = (SELECT max(total) FROM s)
SELECT u FROM rich r WHERE m < (SELECT 0.2 * avg(m) FROM rich WHERE u = r.u)
SELECT a FROM t o WHERE b < (SELECT 100 / sum(b) FROM t WHERE a = o.a)
SELECT a, x.b, y.c FROM t x FULL JOIN t y USING (a), LATERAL (SELECT x.b + 1 AS next) n WHERE next > 0
SELECT a, grouping(a), rank() OVER (ORDER BY sum(c) FILTER (WHERE b > 0) DESC) FROM t GROUP BY ROLLUP (a) HAVING count(*) > 1
SELECT DISTINCT ON (a) b FROM t ORDER BY a, c DESC OFFSET 1
SELECT a FROM t EXCEPT ALL (SELECT NULL UNION SELECT 1.5)
SELECT * FROM distinct_rows(t, keys => ARRAY['a', 'b'], keep => 'first', nulls_equal => false, nans_equal => true, stable => true)
SELECT * FROM match_dictionaries((SELECT d, dictionary_encode(s) AS e FROM rich))
SELECT * FROM unique_count_column(t, 'b', true, false)
SELECT regexp_replace(s, '\ya', '\&', 'gi'), to_char(z, 'YYYY-MM-DD'), round(m, 1), s SIMILAR TO 'a%', extract(second FROM z) FROM rich
SELECT n FROM generate_series(1, 5, 2) n
INSERT INTO rich (d, m, z) VALUES (?, 1.005, ?), ('a', '2', '2020-01-01T00:00Z')
CREATE TEMP TABLE IF NOT EXISTS n (a smallint NOT NULL, b numeric(10, 2), c varchar(5), d timestamp(3) with time zone, e interval month, f real[])
DELETE FROM t WHERE a IN (SELECT u FROM rich)
