-- Whether records start because of a contact whose diagnoses come days later, as with a stay that is coded at discharge.
SELECT count(*) FILTER (first_day <= 30) > greatest(4, count(*) / 5, count(*) FILTER (first_day <= 365) / 2)
FROM first_contacts
SEMI JOIN informants USING (person_id)
WHERE NOT is_return AND first_day IS DISTINCT FROM 0
