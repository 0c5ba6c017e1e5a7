-- Which of the eligibility lists each person had a diagnosis of, known by the day on which they are judged.
SELECT person_id, bool_or(name = 'without') AS has_excluded, bool_or(name = 'having') AS has_required
FROM coded_diagnoses
JOIN eligibility_ranges ON in_code_range(code, low, high)
JOIN (FROM candidates WHERE fault IS NULL) USING (person_id)
WHERE drop_reason IS NULL
    AND date >= birth_date
    AND greatest(date, known_date) <= coalesce(getvariable('day')::DATE, entry_date)
    AND NOT is_abroad(absences, date)
GROUP BY person_id
