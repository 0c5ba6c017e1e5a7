FROM (SELECT code_id, drop_reason, count(*) AS n FROM judged_records GROUP BY ALL)
JOIN given_records USING (code_id)
