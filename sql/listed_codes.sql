-- Capitals sort first, so the least of a code and its origin is the one in ICD-10.
WITH spellings AS MATERIALIZED (
    SELECT code, mapped_from, unnest([code, mapped_from]) AS spelling
    FROM (SELECT DISTINCT code, mapped_from FROM {diagnoses})
),

listed AS (
    SELECT name, code, mapped_from, if(bool_or(spelling = code), code, mapped_from) AS listed_code
    FROM spellings
    JOIN listed_ranges ON in_code_range(spelling, low, high)
    GROUP BY name, code, mapped_from
)

SELECT listed.*, sexes.name AS only_sex
FROM listed
LEFT JOIN one_sex_ranges AS sexes ON in_code_range(least(code, mapped_from), low, high)
