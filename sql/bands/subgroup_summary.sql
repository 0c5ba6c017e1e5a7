SELECT model, seed, grouping_name, count(p_value) AS "diseases tested", count_if(subgroups_differ) AS "that differ"
FROM {table}
GROUP BY ALL
ORDER BY ALL
