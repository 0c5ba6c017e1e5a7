-- For a source whose raw codes have their version in front, as in ICD9:4019, or their system, as in snomed:22298006.
-- One with neither is ICD-10.
SELECT
    * REPLACE (CASE WHEN code ^@ 'ICD' THEN trim(split_part(code, ':', 2)) ELSE code END AS code),
    CASE WHEN code ^@ 'ICD9:' THEN 9 WHEN code >= 'a' AND contains(code, ':') THEN NULL ELSE 10 END AS icd_version,
    NULL::VARCHAR AS drop_reason
FROM raw_diagnoses
