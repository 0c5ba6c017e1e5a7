SELECT hospital_rows.* REPLACE (
    coalesce(drop_reason, CASE WHEN is_in_lpr_a THEN 'in LPR3_F and in LPR_A' END) AS drop_reason
)
FROM hospital_rows
LEFT JOIN in_lpr_a USING (person_id, code, date, generation)
