-- The source values that are ICD codes. No single one shows that: H33.. is asthma in Read, and 344 may be a local number.
-- So the short codes of each type of record are judged together, numbers and letters apart: four in five must be ICD.
WITH candidates AS MATERIALIZED (
    SELECT
        coding, origin, type_id, source_concept_id, source_value,
        without_icd_prefix(source_value) AS text,
        is_like_icd9(source_value) AS is_number,
        tidy_icd9(text) IN (SELECT icd9 FROM icd9_codes) AND NOT regexp_matches(text, '^E\d\d\.') AS fits_9,
        is_like_icd10(text) AND NOT regexp_matches(text, '^E\d{3}\.') AS fits_10,
        token_of(tidy_code(text)) IN (FROM who_categories) AS has_category
    FROM given
    LEFT JOIN concepts AS source ON source.id = source_concept_id
    WHERE may_be_diagnosis(origin)
        AND (source.code IS DISTINCT FROM source_value OR is_local_concept(source.id))
        AND (is_number OR regexp_full_match(text, '[A-Z][\w.]{2,7}[-*†+]?') AND regexp_matches(text, '[\d.]'))
),

verdicts AS MATERIALIZED (
    SELECT
        is_number, origin, type_id,
        grouping(origin) = 1 AS is_overall,
        count(DISTINCT text) AS n_codes,
        5 * count(DISTINCT text) FILTER (fits_9 OR fits_10 AND has_category) >= 4 * n_codes
            -- The codes of ICPC look like those of ICD-10, but lack these chapters.
            AND (is_number OR n_codes < 20 OR bool_or(regexp_matches(text, '^[CEGIJMV]'))) AS is_icd
    FROM candidates
    WHERE origin <> 'observation'
    GROUP BY GROUPING SETS ((is_number, origin, type_id), (is_number))
),

accepted AS MATERIALIZED (
    SELECT candidates.*
    FROM candidates
    LEFT JOIN (FROM verdicts WHERE is_overall) AS overall USING (is_number)
    LEFT JOIN (FROM verdicts WHERE NOT is_overall AND n_codes >= 10) AS own
        ON own.is_number = candidates.is_number
        AND own.origin = candidates.origin
        AND own.type_id IS NOT DISTINCT FROM candidates.type_id
    WHERE (candidates.is_number OR fits_9 OR fits_10) AND CASE
        WHEN candidates.origin <> 'observation' THEN coalesce(own.is_icd, overall.is_icd)
        -- The vocabulary moves histories, injuries and their causes there. But V2020 is HCPCS, as is any letter and 4 digits.
        ELSE (
            is_icd9cm_concept(source_concept_id) OR fits_9 AND text ^@ 'E'
            OR regexp_matches(text, '^[R-Z]') AND NOT regexp_full_match(text, '[RSTUV]\d{4}')
        ) AND (SELECT bool_or(is_icd) FROM verdicts)
    END
),

-- E8889 and V103 are codes of both versions. The extract may have one version only, or the concept may tell.
signs AS (
    SELECT
        coalesce(bool_or(fits_9 AND NOT fits_10), false) AS has_9,
        coalesce(bool_or(fits_10 AND NOT fits_9), false) AS has_10,
        coalesce(bool_or(is_icd9cm_concept(source_concept_id)), false) AS has_concepts
    FROM accepted
)

SELECT
    coding,
    CASE
        WHEN is_number OR NOT fits_10 OR upper(source_value) SIMILAR TO 'ICD.?9.*' THEN 'icd9'
        WHEN NOT fits_9 OR NOT has_9 OR upper(source_value) SIMILAR TO 'ICD.?10.*' THEN 'icd10'
        WHEN NOT has_10 OR is_icd9cm_concept(source_concept_id) THEN 'icd9'
        WHEN has_concepts AND NOT is_local_concept(source_concept_id) THEN 'icd10'
        ELSE 'either'
    END AS system,
    text AS code
FROM accepted, signs
WHERE getvariable('source_system') IS NULL

UNION ALL
SELECT coding, getvariable('source_system'), source_value
FROM given
WHERE origin IN ('condition_occurrence', 'death') AND source_value IS NOT NULL AND getvariable('source_system') <> 'none'
