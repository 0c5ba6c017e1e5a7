-- With no end of contact, a course that began before 1994 may rightly have a later code, so a year is allowed.
SELECT count(*) FILTER (greatest(date, known_date) < DATE '1993-01-01'), count(*)
FROM raw_diagnoses
WHERE code ^@ 'D' AND code[2] >= 'A'
