-- The people with an index date: those who enter in a wash-out with no diagnosis known, and all.
SELECT count(*) FILTER (entry_age_days < washout_end_age_days AND (first_known <= entry_age_days) IS NOT true), count(*)
FROM follow_up
SEMI JOIN tested USING (person_id)
LEFT JOIN (
    SELECT person_id, min(known_age_days) AS first_known FROM sequences WHERE is_disease(token) GROUP BY person_id
) USING (person_id)
