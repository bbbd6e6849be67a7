-- Queries of the kinds that people write, over TPC-H's tables. Each is named by the comment before it.

-- rollup
SELECT o_orderstatus, o_orderpriority, count(*) AS n, sum(o_totalprice) AS total FROM orders
GROUP BY ROLLUP (o_orderstatus, o_orderpriority);
-- cube_with_grouping
SELECT l_returnflag, l_linestatus, grouping(l_returnflag) AS g, grouping(l_returnflag) + grouping(l_linestatus) AS h, sum(l_quantity) AS q
FROM lineitem GROUP BY CUBE (l_returnflag, l_linestatus);
-- grouping_sets_having
SELECT n_regionkey, c_mktsegment, avg(c_acctbal) AS a FROM customer JOIN nation ON c_nationkey = n_nationkey
GROUP BY GROUPING SETS ((n_regionkey), (c_mktsegment), ()) HAVING count(*) > 295;
-- rank_of_aggregate
SELECT * FROM (
  SELECT p_mfgr, p_brand, sum(p_retailprice) AS s, rank() OVER (PARTITION BY p_mfgr ORDER BY sum(p_retailprice) DESC) AS r
  FROM part GROUP BY p_mfgr, p_brand) t WHERE r <= 2 ORDER BY p_mfgr, r;
-- share_of_partition
SELECT p_brand, sum(p_retailprice) * 100 / sum(sum(p_retailprice)) OVER (PARTITION BY p_mfgr) AS part_share FROM part GROUP BY p_mfgr, p_brand;
-- running_and_moving
SELECT s_suppkey, sum(s_acctbal) OVER (PARTITION BY s_nationkey ORDER BY s_suppkey) AS so_far,
  avg(s_acctbal) OVER (ORDER BY s_suppkey ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING) AS moving, count(*) OVER () AS n FROM supplier;
-- lag_and_lead
SELECT o_orderkey, lag(o_orderdate) OVER w AS earlier, lead(o_totalprice, 2, 0) OVER w AS later,
  lag(o_totalprice * 1e0, 1, 0e0) OVER w AS price, row_number() OVER w AS n
FROM orders WHERE o_custkey < 20 WINDOW w AS (PARTITION BY o_custkey ORDER BY o_orderkey);
-- distribution
SELECT s_suppkey, ntile(4) OVER w AS tile, percent_rank() OVER w AS p, cume_dist() OVER w AS c, dense_rank() OVER w AS d,
  first_value(s_name) OVER w AS f, nth_value(s_name, 2) OVER w AS n FROM supplier WINDOW w AS (ORDER BY s_acctbal DESC, s_suppkey);
-- range_of_numbers
SELECT p_partkey, count(*) OVER (ORDER BY p_size RANGE BETWEEN 2 PRECEDING AND 1 FOLLOWING) AS n FROM part;
-- range_of_days
SELECT o_orderkey, count(*) OVER (ORDER BY o_orderdate RANGE BETWEEN INTERVAL '7' DAY PRECEDING AND CURRENT ROW) AS n FROM orders;
-- set_operations
(SELECT c_nationkey AS k FROM customer WHERE c_acctbal > 9900 INTERSECT SELECT s_nationkey FROM supplier)
UNION (SELECT n_nationkey FROM nation EXCEPT SELECT s_nationkey FROM supplier WHERE s_acctbal > 5000) ORDER BY k;
-- union_of_types
SELECT 'part' AS origin, p_size AS v FROM part WHERE p_partkey < 4 UNION ALL SELECT 'supp', s_acctbal FROM supplier WHERE s_suppkey < 4
UNION ALL SELECT 'none', NULL;
-- year_over_year
WITH yearly AS (SELECT o_custkey AS c, extract(YEAR FROM o_orderdate) AS y, sum(o_totalprice) AS s FROM orders GROUP BY o_custkey, extract(YEAR FROM o_orderdate))
SELECT a.c, a.y FROM yearly a, yearly b WHERE a.c = b.c AND a.y = b.y + 1
AND CASE WHEN b.s > 0 THEN a.s / b.s ELSE NULL END > 20 ORDER BY 1, 2 LIMIT 50;
-- pivot
SELECT l_shipmode, sum(CASE WHEN l_receiptdate > l_commitdate THEN 1 ELSE 0 END) AS late, count(*) FILTER (WHERE l_discount = 0) AS full_price,
  count(DISTINCT l_suppkey) AS suppliers, count(DISTINCT l_partkey) AS parts, max(CASE l_returnflag WHEN 'R' THEN l_tax WHEN 'A' THEN 0 END) AS t
FROM lineitem GROUP BY l_shipmode;
-- statistics
SELECT p_mfgr, stddev_samp(p_retailprice) AS s, stddev_pop(p_size * 1e0) AS p, var_samp(p_size * 1e0) AS v, var_pop(p_size * 1e0) AS w FROM part GROUP BY p_mfgr;
-- correlation
SELECT corr(l_quantity, l_extendedprice) AS c, covar_samp(l_quantity, l_tax) AS s, covar_pop(l_quantity, l_tax) AS p FROM lineitem;
-- median
SELECT p_mfgr, median(p_size * 1e0) AS m FROM part GROUP BY p_mfgr;
-- percentile
SELECT percentile_cont(0.9) WITHIN GROUP (ORDER BY p_size * 1e0) AS p FROM part;
-- logarithms
SELECT log(s_suppkey) AS a, log(3, s_suppkey) AS b, log2(s_suppkey) AS c FROM supplier;
-- any_value
SELECT n_regionkey, any_value(n_regionkey + 1) AS a FROM nation GROUP BY n_regionkey;
-- string_agg
SELECT n_regionkey, string_agg(n_name, ', ' ORDER BY n_name) AS names FROM nation GROUP BY n_regionkey;
-- boolean_aggregates
SELECT n_regionkey, bool_and(n_nationkey > 2) AS a, bool_or(n_name LIKE 'I%') AS o FROM nation GROUP BY n_regionkey;
-- full_join
SELECT coalesce(a.k, b.k) AS k, a.n AS an, b.n AS bn FROM (SELECT c_nationkey AS k, count(*) AS n FROM customer WHERE c_acctbal > 9900 GROUP BY c_nationkey) a
FULL JOIN (SELECT s_nationkey AS k, count(*) AS n FROM supplier WHERE s_acctbal > 8000 GROUP BY s_nationkey) b ON a.k = b.k;
-- band_join
SELECT r_name, count(n_name) AS n FROM nation RIGHT JOIN region ON n_nationkey BETWEEN r_regionkey * 7 AND r_regionkey * 7 + 3 GROUP BY r_name;
-- not_in
SELECT n_name FROM nation WHERE n_nationkey NOT IN (SELECT nullif(s_nationkey, 30) FROM supplier WHERE s_acctbal > 7000);
-- not_in_with_null
SELECT n_name FROM nation WHERE n_nationkey NOT IN (SELECT nullif(r_regionkey, 3) FROM region);
-- exists_or_exists
SELECT c_custkey FROM customer WHERE c_custkey < 99 AND (EXISTS (SELECT * FROM orders WHERE o_custkey = c_custkey AND o_totalprice > 300000)
  OR EXISTS (SELECT * FROM supplier WHERE s_suppkey = c_custkey AND s_acctbal < 0));
-- scalar_subqueries
SELECT n_name, (SELECT count(*) FROM supplier WHERE s_nationkey = n_nationkey AND s_acctbal > 9000) AS rich,
  CASE WHEN (SELECT count(*) FROM region) > 3 THEN (SELECT max(p_size) FROM part) ELSE 0 END AS m FROM nation;
-- greater_than_all
SELECT s_name FROM supplier WHERE s_acctbal > ALL (SELECT c_acctbal FROM customer WHERE c_custkey < 5);
-- values
SELECT label, count(*) AS n FROM (VALUES (1, 'one'), (2, 'two'), (2, 'too')) AS v (k, label) JOIN nation ON k = n_regionkey GROUP BY label;
-- no_table
SELECT 1 + 2 AS a, 'x' || 'y' AS b, CAST(NULL AS INTEGER) AS c, DATE '2000-02-28' + INTERVAL '1' DAY AS d;
-- no_rows
SELECT n_name FROM nation WHERE 1 = 0;
-- distinct_page
SELECT DISTINCT p_container, p_size FROM part ORDER BY p_size DESC, p_container LIMIT 7 OFFSET 30;
-- distinct_on
SELECT DISTINCT ON (n_regionkey) n_regionkey, n_name FROM nation ORDER BY n_regionkey, n_name DESC;
-- strings
SELECT lower(c_name) || '/' || upper(c_mktsegment) AS a, char_length(c_address) AS b, position('-' IN c_phone) AS c, trim(c_comment) AS d,
  replace(c_phone, '-', '') AS e, substring(c_phone FROM 4) AS f, trim(LEADING 'C' FROM c_name) AS g FROM customer;
-- more_strings
SELECT left(p_name, 3) AS a, right(p_name, 3) AS b, lpad(p_brand, 10, '*') AS c, reverse(p_type) AS d, repeat(p_mfgr, 2) AS e, split_part(p_type, ' ', 2) AS f,
  concat(p_brand, p_size) AS g, concat_ws('-', p_brand, p_type) AS h, starts_with(p_type, 'SM') AS i, ascii(p_name) AS j FROM part WHERE p_type ILIKE '%brass';
-- regular_expressions
SELECT regexp_replace(c_phone, '[0-4]+', '#', 'g') AS a FROM customer WHERE c_name ~ '.*0[12]$';
-- date_parts
SELECT extract(YEAR FROM o_orderdate) AS y, extract(QUARTER FROM o_orderdate) AS q, extract(MONTH FROM o_orderdate) AS m, extract(DAY FROM o_orderdate) AS d,
  extract(DOY FROM o_orderdate) AS n, extract(WEEK FROM o_orderdate) AS w FROM orders WHERE o_orderkey < 999;
-- date_trunc
SELECT date_trunc('month', o_orderdate) AS m, count(*) AS n FROM orders GROUP BY 1 ORDER BY m;
-- date_arithmetic
SELECT l_shipdate + INTERVAL '30' DAY AS a, l_shipdate - INTERVAL '1' MONTH AS b, CAST(l_shipdate AS TIMESTAMP) + INTERVAL '90' MINUTE AS c
FROM lineitem WHERE l_orderkey < 99 AND l_receiptdate > l_shipdate + INTERVAL '10' DAY;
-- days_between
SELECT max(l_receiptdate - l_shipdate) AS m FROM lineitem WHERE l_commitdate - l_shipdate > 30;
-- mathematics
SELECT round(s_acctbal, 1) AS a, abs(s_acctbal) AS b, floor(s_acctbal) AS c, ceil(s_acctbal) AS d, power(s_suppkey, 2) AS f,
  sqrt(s_suppkey) AS g, ln(s_suppkey) AS h, log10(s_suppkey) AS i, exp(s_nationkey) AS j, s_suppkey / 3 AS l FROM supplier;
-- casts
SELECT CAST(o_orderkey AS VARCHAR) AS a, CAST(o_orderdate AS VARCHAR) AS b, CAST(o_totalprice AS DOUBLE) AS c, CAST(substring(o_clerk FROM 7) AS INTEGER) AS d,
  CAST(o_custkey AS DECIMAL(12,3)) AS e FROM orders WHERE o_orderdate BETWEEN '1995-01-01' AND '1995-01-31';
-- null_tests
SELECT nullif(n_regionkey, 2) IS DISTINCT FROM 3 AS a, (nullif(n_regionkey, 1) > 2) IS NOT TRUE AS b, coalesce(nullif(n_name, 'PERU'), 'none') AS c,
  n_nationkey NOT BETWEEN 3 AND 9 AS d, n_regionkey NOT IN (1, 2, 4, 8) AS e FROM nation;
-- extremes
SELECT greatest(l_shipdate, l_commitdate) AS g, least(l_tax, l_discount, 0.04) AS l FROM lineitem WHERE l_orderkey < 99;
-- row_in_list
SELECT n_name FROM nation WHERE (n_regionkey, n_nationkey) IN ((1, 2), (4, 10), (0, 9));
