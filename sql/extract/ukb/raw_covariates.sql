-- What was asked and measured at recruitment. The fields keep their own columns here, for the caller to add to.
WITH readings AS (
    SELECT
        *,
        -- Manual readings were taken where the machine failed.
        coalesce(amount(f4080_0), amount(f93_0)) AS first_sbp,
        coalesce(amount(f4080_1), amount(f93_1)) AS second_sbp,
        -- Men and women were asked in separate fields.
        list_concat(f6177, f6153) AS medication,
        -- Heart disease and dementia are in the first group of illnesses, Parkinson's disease in the second.
        [-11, -13] AS declined_first,
        [-21, -23] AS declined_second,
        CASE WHEN f21000 > 1000 THEN floor(f21000 / 1000) ELSE f21000 END::INTEGER AS ethnic_digit
    FROM answers
)

SELECT
    readings.*,
    assessment_date,
    prescriptions_end_date,
    nation,
    CASE WHEN ethnic_digit > 0 THEN ['white', 'mixed', 'asian', 'black', 'chinese', 'other'][ethnic_digit] END
        AS ethnic_group,
    CASE
        WHEN ethnic_digit = 1 THEN 'white'
        WHEN f21000 = 3001 THEN 'indian'
        WHEN f21000 = 3002 THEN 'pakistani'
        WHEN f21000 = 3003 THEN 'bangladeshi'
        WHEN ethnic_digit = 3 THEN 'other_asian'
        WHEN f21000 = 4001 THEN 'black_caribbean'
        WHEN f21000 = 4002 THEN 'black_african'
        WHEN ethnic_digit = 5 THEN 'chinese'
        WHEN ethnic_digit > 0 THEN 'other'
    END AS ethnicity,
    coalesce(f22189, f189) AS townsend,
    amount(f26410) AS deprivation_england,
    amount(f26427) AS deprivation_scotland,
    amount(f26426) AS deprivation_wales,
    ticked(f6138, 1) AS has_degree,
    -- Graduates were not asked when they left. School is taken to start at 5, and a degree to end at 21.
    CASE WHEN ticked(f6138, 1) THEN 16 WHEN f845 = -2 THEN 0 WHEN f845 >= 5 THEN f845 - 5 END AS education_years,
    amount(f709) = 1 AS lives_alone,
    CASE WHEN f2178 > 0 THEN ['excellent', 'good', 'fair', 'poor'][f2178::INTEGER] END AS health_rating,

    CASE WHEN f20116 >= 0 THEN f20116 = 2 WHEN f1239 >= 0 THEN f1239 > 0 END AS smoker,
    CASE WHEN f3456 = -10 THEN 0.5 ELSE amount(f3456) END AS cigarettes_per_day,
    CASE
        WHEN f20116 = 0 THEN 'never'
        WHEN f20116 = 1 THEN 'ex'
        WHEN cigarettes_per_day >= 20 THEN 'heavy'
        WHEN cigarettes_per_day >= 10 THEN 'moderate'
        WHEN cigarettes_per_day > 0 OR f1239 = 2 THEN 'light'
    END AS smoking,

    amount(f21001) AS bmi_kg_m2,
    amount(f50) AS height_cm,
    amount(f21002) AS weight_kg,
    coalesce((first_sbp + second_sbp) / 2, first_sbp, second_sbp) AS sbp_mmhg,
    abs(first_sbp - second_sbp) / sqrt(2) AS sbp_sd_mmhg,

    ticked(medication, 1) AS cholesterol_treated,
    ticked(medication, 2) AS bp_treated,
    ticked(medication, 3) AS insulin,
    list_has_any(f20003, getvariable('corticosteroids')) AS corticosteroid,
    list_has_any(f20003, getvariable('antipsychotics')) AS atypical_antipsychotic,
    yes_or_no(f2443) AS diabetes,
    ticked(f6150, 1) AS heart_attack,
    ticked(f6150, 2) AS angina,
    ticked(f6150, 3) AS stroke,
    ticked(f6150, 4) AS hypertension,
    yes_or_no(f2090) AS seen_gp_for_depression,
    list_contains(f20002, 1518) AS erectile_dysfunction,
    -- People with no siblings were not asked about them.
    ticked(f20107, 1, declined := declined_first) OR ticked(f20110, 1, declined := declined_first)
        OR (coalesce(len(f20111) > 0, true) AND ticked(f20111, 1, declined := declined_first)) AS family_heart_disease,
    ticked(f20107, 10, declined := declined_first) OR ticked(f20110, 10, declined := declined_first) AS parental_dementia,
    ticked(f20107, 11, declined := declined_second) OR ticked(f20110, 11, declined := declined_second) AS parental_parkinsons,

    amount(f30690) AS total_chol_mmol_l,
    amount(f30760) AS hdl_mmol_l,
    amount(f30780) AS ldl_mmol_l,
    amount(f30700) AS creatinine_umol_l,
    amount(f30750) AS hba1c_mmol_mol,
    amount(f30740) AS glucose_mmol_l,
    amount(f30500) AS urine_albumin_mg_l,
    amount(f30510) AS urine_creatinine_umol_l,
    amount(f30020) AS haemoglobin_g_dl,
    amount(f30040) AS mcv_fl,
    amount(f30610) AS alp_u_l,
    amount(f30620) AS alt_u_l,
    amount(f30730) AS ggt_u_l,
    amount(f30860) AS total_protein_g_l,
    amount(f30600) AS albumin_g_l,
    amount(f30840) AS bilirubin_umol_l,
    coalesce(id_fault(person_id), drop_reason) AS drop_reason
FROM readings
LEFT JOIN (SELECT person_id, assessment_date, nation, drop_reason FROM participants) USING (person_id)
LEFT JOIN prescription_ends USING (person_id)
