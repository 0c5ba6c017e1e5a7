-- The codes of one shard that are a diagnosis or a fact about a person.
-- A local code counts as a diagnosis if codes.parquet gives it just one ICD code as a parent.
WITH inherited AS (
    SELECT code, any_value(meaning) AS meaning
    FROM (SELECT DISTINCT code, meaning_of(upper(parent)) AS meaning FROM parents SEMI JOIN shard_codes USING (code))
    WHERE meaning.kind ^@ 'icd' AND NOT regexp_matches(code, '(?i)procedure|history|//end$')
    GROUP BY code
    HAVING count(*) = 1
)

SELECT code, meaning.kind AS kind, meaning.value AS value
FROM (
    SELECT code, coalesce(meaning_of(upper(trim(code))), inherited.meaning, other_diagnosis(code)) AS meaning
    FROM shard_codes
    LEFT JOIN inherited USING (code)
)
WHERE meaning IS NOT NULL
