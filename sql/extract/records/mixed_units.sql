-- The measurements that come in several units, the commonest first, and whether those stay apart.
SELECT
    regexp_replace(min(token), '^measurement:| \[[^\[]*\]$', '', 'g') AS name,
    count(DISTINCT token) > 1 AS is_apart,
    sum(n_rows) AS n_rows
FROM record_codes
WHERE kind = 'measurement' AND n_rows > 0
GROUP BY regexp_replace(token, ' \[[^\[]*\]$', '')
HAVING count(DISTINCT (token, value_factor)) > 1
ORDER BY 3 DESC, 1
