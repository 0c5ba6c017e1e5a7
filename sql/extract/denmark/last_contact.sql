SELECT greatest(max(start_date), max(end_date))
FROM (SELECT start_date, end_date FROM contact_rows UNION ALL SELECT start_date, end_date FROM joined_rows)
