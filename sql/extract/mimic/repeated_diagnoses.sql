SELECT count(*)
FROM (SELECT 1 FROM diagnoses_icd GROUP BY admission_id, seq_num, code, icd_version HAVING min(file) < max(file))
