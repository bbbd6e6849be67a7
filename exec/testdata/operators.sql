CREATE TABLE t AS VALUES (8, 'Oslo', 1::float8, ARRAY[1, 2]), (8, 'Lima', 'NaN', ARRAY[3]), (3, NULL, NULL, NULL), (8, 'Oslo', 2,
  ARRAY[]::int[])
---- own
count
4

SELECT column1, column2 FROM distinct_rows(t, keys => ARRAY['column1'], keep => 'last', nulls_equal => true, nans_equal => true,
  stable => true)
---- own
column1|column2
3|NULL
8|Oslo

SELECT * FROM unique_rows((SELECT column1, column2 FROM t), keys => ARRAY['column1'], keep => 'last') AS u(k, city)
---- own
k|city
8|Lima
3|NULL
8|Oslo

SELECT column3 FROM drop_nans((SELECT * FROM drop_nulls(public.t, keys => ARRAY['column2', 'column3'], threshold => 1)),
  '{column3}')
---- own
column3
1
2

SELECT * FROM distinct_count((SELECT column1 FROM t)) UNION ALL SELECT * FROM unique_count(t, keys => ARRAY['column1'])
  UNION ALL SELECT * FROM distinct_count_column(t, column => 'column2', include_nulls => true, nan_is_null => false)
---- own
count
2
3
3

SELECT * FROM distinct_indices(t, keys => ARRAY['column1'], keep => 'none')
---- own
index
2

SELECT set_keys(dictionary_encode(column2, index_type => 'int8'), ARRAY['Lima', 'Rome']), extract_list_element(column4, -1) FROM t
---- own
set_keys|extract_list_element
NULL|2
Lima|3
NULL|NULL
NULL|NULL

SELECT * FROM distinct_rows(t, key => ARRAY['a'])
---- refused
did you mean "keys"?

SELECT * FROM drop_nulls(t, keys => ARRAY['colum1'])
---- refused
did you mean "column1"?
