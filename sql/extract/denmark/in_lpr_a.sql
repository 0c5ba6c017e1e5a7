-- LPR_A is the later delivery of LPR3_F's contacts, so its word counts, also where it has refuted a diagnosis since.
SELECT DISTINCT person_id, code, date, 'LPR3_F' AS generation, true AS is_in_lpr_a
FROM hospital_rows
WHERE generation = 'LPR_A' AND drop_reason IS DISTINCT FROM 'in LPR_A and in LPR2'
