-- How many people one file lacks, and whether it is meant to hold everybody: it has rows with no entry.
SELECT
    count(*) FILTER (person_id NOT IN (SELECT person_id FROM main_rows WHERE file = getvariable('file') AND person_id IS NOT NULL)),
    count(*),
    (SELECT bool_or(len(numbers) + len(dates) = 0) FROM main_rows WHERE file = getvariable('file'))
FROM raw_people
WHERE sex IS NOT NULL AND birth_date IS NOT NULL
