-- For a source whose raw codes have their version in front: ICD9:4019. One with none is ICD-10.
SELECT
    * REPLACE (CASE WHEN code ^@ 'ICD' THEN trim(split_part(code, ':', 2)) ELSE code END AS code),
    CASE WHEN code ^@ 'ICD9:' THEN 9 ELSE 10 END AS icd_version,
    NULL::VARCHAR AS drop_reason
FROM raw_diagnoses
