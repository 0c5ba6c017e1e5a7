-- The events of one shard that matter, and rows of kind `span` with what is needed of all the others.
WITH codes AS MATERIALIZED (SELECT DISTINCT code FROM shard),

-- A local code counts as a diagnosis if codes.parquet gives it just one ICD code as a parent.
inherited AS (
    SELECT code, any_value(meaning) AS meaning
    FROM (SELECT DISTINCT code, meaning_of(upper(parent)) AS meaning FROM parents SEMI JOIN codes USING (code))
    WHERE meaning.kind ^@ 'icd' AND NOT regexp_matches(code, '(?i)procedure|history|//end$')
    GROUP BY code
    HAVING count(*) = 1
),

meanings AS MATERIALIZED (
    SELECT code, meaning.kind AS kind, meaning.value AS value
    FROM (
        SELECT code, coalesce(meaning_of(upper(trim(code))), inherited.meaning, other_diagnosis(upper(code))) AS meaning
        FROM codes
        LEFT JOIN inherited USING (code)
    )
    WHERE meaning IS NOT NULL
)

SELECT
    subject_id,
    CASE WHEN kind = 'icd10' AND regexp_matches(icd_version, '^\D*9') THEN 'icd9' ELSE kind END AS kind,
    coalesce(value, text_value) AS value,
    coalesce(diagnosis_time, time) AS date,
    time AS last_date,
    diagnosis_source AS source,
    NULL::BIGINT AS n_other
FROM shard
JOIN meanings USING (code)

UNION ALL
-- Death is no contact with care, and nor are sex and race, which some ETLs date at birth. A span is a subject's contacts
-- within 365 days, so that any longer wait lies between two spans.
SELECT
    subject_id,
    'span',
    NULL,
    min(time) FILTER (time IS DISTINCT FROM born AND kind IS DISTINCT FROM 'death'),
    max(time) FILTER (kind IS DISTINCT FROM 'death'),
    NULL,
    count(*) FILTER (kind IS NULL)
FROM shard
LEFT JOIN meanings USING (code)
LEFT JOIN (
    SELECT subject_id, min(time) AS born FROM shard JOIN meanings USING (code) WHERE kind = 'birth' GROUP BY subject_id
) USING (subject_id)
GROUP BY subject_id, (time - DATE '0001-01-01') // 365
