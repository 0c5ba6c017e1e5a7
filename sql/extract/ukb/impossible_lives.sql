-- How many diagnoses are of people who died before their birth or recruitment.
SELECT count(*)
FROM raw_diagnoses
SEMI JOIN (FROM raw_people WHERE death_date < greatest(birth_date, entry_date)) USING (person_id)
