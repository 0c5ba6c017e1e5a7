SELECT person_id, ?
FROM judged
LEFT JOIN earlier_diseases USING (person_id)
WHERE unmet_rule(sex, birth_date, records_start_date, day, has_excluded, has_required) IS NULL
