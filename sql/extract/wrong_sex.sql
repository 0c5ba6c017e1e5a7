-- Categories of WHO's ICD-10 that belong to one sex: genital neoplasms and diseases, pregnancy, and malformations.
WITH codes AS MATERIALIZED (SELECT DISTINCT code FROM diagnoses),

judged AS (
    SELECT code, CASE
        WHEN code ^@ 'N99' THEN NULL
        WHEN code >= 'C60' AND code < 'C64' OR code >= 'N40' AND code < 'N52' OR code >= 'Q53' AND code < 'Q56'
            OR code ^@ 'D29' OR code ^@ 'D40' OR code ^@ 'E29' THEN 'male'
        WHEN code >= 'C51' AND code < 'C59' OR code >= 'N70' AND code < 'P' OR code >= 'Q50' AND code < 'Q53'
            OR code >= 'D25' AND code < 'D29' OR code ^@ 'D06' OR code ^@ 'D39' OR code ^@ 'E28' THEN 'female'
    END AS only_sex
    FROM codes
)

SELECT count(*) FILTER (sex <> only_sex), count(*)
FROM diagnoses
JOIN (FROM judged WHERE only_sex IS NOT NULL) USING (code)
JOIN people USING (person_id)
