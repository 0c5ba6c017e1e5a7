-- Which of the rules' lists each person had a diagnosis of, known by the day on which they are judged.
SELECT person_id, bool_or(name = 'without') AS has_excluded, bool_or(name = 'having') AS has_required
FROM listed_diagnoses
JOIN {people} USING (person_id)
WHERE date >= birth_date AND greatest(date, known_date) <= day AND NOT is_abroad(absences, date)
GROUP BY person_id
