-- The study's own names come before those of its maps, and those before the source's.
SELECT code, left(arg_min(name, (place, name)), getvariable('longest_name')) AS name
FROM (
    SELECT code, name, 1 AS place FROM given_names
    UNION ALL SELECT code, name, 2 FROM names_of_targets
    UNION ALL SELECT code, tidy_name(trim(name)), 3 FROM source_code_names
)
WHERE name <> ''
    AND contains(code, ':')
    AND (code IN (SELECT code FROM diagnoses WHERE contains(code, ':')) OR code IN (SELECT token FROM record_codes))
GROUP BY code
