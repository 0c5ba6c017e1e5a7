SELECT measure, value, by_chance, z, is_flagged
FROM {table}
ORDER BY measure
