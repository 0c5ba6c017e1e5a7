-- One row for each filled column of codes: the main diagnosis, the others, the external causes and the operations.
WITH stays AS (
    SELECT lopnr, source, ar::INTEGER AS year, indatuma, utdatuma, lower(place) AS place, text
    FROM (UNPIVOT "*diagnoses*" ON COLUMNS('^(hdia|dia\d+|ekod\d+|op)$') INTO NAME place VALUE text)
),

-- ICD-9 ran from 1987 to 1996, and in Skåne a year longer. ICD-7 and ICD-8 are written 591,99.
-- Before 1997, E and V start the external causes and the other reasons for contact.
versioned AS (
    SELECT *, CASE
        WHEN place = 'op' THEN 'kva'
        WHEN text SIMILAR TO '[A-DF-UW-Z].*' OR (text SIMILAR TO '[EV].*' AND year >= 1997) THEN 'icd10'
        WHEN year >= 1987 AND text NOT LIKE '%,%' THEN 'icd9'
        WHEN year >= 1969 THEN 'icd8'
        ELSE 'icd7'
    END AS system
    FROM stays
),

-- Dates are YYYYMMDD or YYYY-MM-DD. Saved from R, they count days since 1970.
causes AS (
    SELECT *, CASE WHEN length(dodsdat) < 6 THEN (DATE '1970-01-01' + dodsdat::INTEGER)::VARCHAR ELSE dodsdat END AS day
    FROM (UNPIVOT "*_cod*" ON COLUMNS('^(ulorsak|morsak\d+)$') INTO NAME place VALUE text)
)

SELECT
    lopnr AS person_id,
    CASE WHEN place = 'op' THEN 'procedure' ELSE 'diagnosis' END AS kind,
    system,
    -- Sweden's ICD-9 has its own last letter, as in 410A, so only the category is mapped.
    CASE WHEN system = 'icd9' THEN regexp_extract(text, '^(E\d{3}|.{3})') ELSE text END AS code,
    indatuma AS date,
    utdatuma AS known_date,
    place = 'hdia' AS is_main,
    source
FROM versioned

UNION ALL BY NAME
SELECT
    lopnr AS person_id,
    'diagnosis' AS kind,
    'icd10' AS system,
    text AS code,
    day AS date,
    place = 'ulorsak' AS is_main,
    'death' AS source,
    CASE WHEN text SIMILAR TO '\d.*' OR day < '1997' THEN 'a cause of death from before ICD-10' END AS drop_reason
FROM causes

UNION ALL BY NAME
SELECT
    COLUMNS('^(p\d+_)?lopnr(_personnr)?$') AS person_id,
    'drug' AS kind,
    'atc' AS system,
    atc AS code,
    CASE WHEN length(edatum) < 6 THEN (DATE '1970-01-01' + edatum::INTEGER)::VARCHAR ELSE edatum END AS date
FROM "*prescriptions*"
