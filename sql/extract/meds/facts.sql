-- The events of one shard that matter, and rows of kind `span` with what is needed of all the others.
SELECT
    subject_id,
    CASE WHEN kind = 'icd10' AND regexp_matches(icd_version, '^\D*9') THEN 'icd9' ELSE kind END AS kind,
    coalesce(value, text_value) AS value,
    coalesce(diagnosis_time, time) AS date,
    time AS last_date,
    diagnosis_source AS source,
    try_cast(diagnosis_is_main AS BOOLEAN) AS is_main,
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
    NULL,
    count(*) FILTER (kind IS NULL)
FROM shard
LEFT JOIN meanings USING (code)
LEFT JOIN (
    SELECT subject_id, min(time) AS born FROM shard JOIN meanings USING (code) WHERE kind = 'birth' GROUP BY subject_id
) USING (subject_id)
GROUP BY subject_id, (time - DATE '0001-01-01') // 365
