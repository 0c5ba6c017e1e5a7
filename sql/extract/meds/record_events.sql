-- The drugs, procedures and measurements of one shard. By way of text, a FLOAT's 5.1 does not become 5.0999999.
SELECT
    subject_id,
    kind,
    system,
    known.code,
    coalesce(record_time, time) AS date,
    time AS known_date,
    CASE WHEN kind = 'measurement' THEN finite(coalesce(
        try_cast(coalesce(exact_value, numeric_value) AS DOUBLE),
        try_cast(if(known.code IN ('sbp', 'dbp'), split_part(text_value, '/', part), ltrim(text_value, '<>= ')) AS DOUBLE)
    )) END AS value,
    CASE WHEN kind = 'measurement' THEN coalesce(shard.unit, known.unit) END AS unit,
    part
FROM shard
JOIN shard_records AS known ON shard.code = meds_code
WHERE time IS NOT NULL AND (numeric_value IS NOT NULL OR NOT needs_value)
