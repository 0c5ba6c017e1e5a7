-- What the risk scores need of each person, as it was known on their one day in `asked`. Null is still to be imputed.
WITH conditions AS (
    SELECT
        person_id,
        bool_or(code ^@ 'E10') AS has_e10,
        bool_or(code ^@ 'E11') AS has_e11,
        bool_or(in_code_range(code, 'E10', 'E14')) AS has_diabetes,
        bool_or(code ^@ 'I48') AS has_fibrillation,
        bool_or(code ^@ 'G43') AS has_migraine,
        bool_or(in_code_range(code, 'M05', 'M06')) AS has_arthritis,
        bool_or(code ^@ 'M32') AS has_lupus,
        -- Stages 1 and 2 do not count, but a first occurrence does not give the stage.
        bool_or(code ^@ 'N18' AND NOT in_code_range(code, 'N181', 'N182')) AS has_kidney_disease,
        bool_or(in_code_range(code, 'F20', 'F31')) AS has_mental_illness,
        bool_or(code ^@ 'N484' OR code ^@ 'F522') AS has_impotence,
        bool_or(in_code_range(code, 'F32', 'F33')) AS has_depression,
        bool_or(token_of(code) IN ('G45', 'I60', 'I61', 'I63', 'I64')) AS has_stroke,
        bool_or(in_code_range(code, 'I10', 'I15')) AS has_hypertension,
        bool_or(code ^@ 'E78') AS has_lipid_disorder
    FROM known_diagnoses
    GROUP BY person_id
)

SELECT
    person_id,
    split = 'train' AS is_train,
    sex,
    date_sub('year', birth_date, day) AS age,
    ethnicity,
    townsend,
    -- Graduates were not asked when they left school, so without the qualifications they would be imputed too low.
    CASE WHEN count(has_degree) OVER () > 0 THEN education_years END AS education_years,
    lives_alone,
    family_heart_disease AS family_history,
    parental_dementia,

    smoker,
    CASE known.smoking WHEN 'never' THEN false WHEN 'ex' THEN true END AS ex_smoker,
    list_position(['light', 'moderate', 'heavy'], known.smoking) AS smoking_level,

    bmi_kg_m2 AS bmi,
    sbp_mmhg AS sbp,
    sbp_sd_mmhg AS sbp_sd,
    total_chol_mmol_l AS total_chol,
    hdl_mmol_l AS hdl,
    creatinine_umol_l,
    egfr,
    hba1c_mmol_mol / 10.929 + 2.15 AS hba1c_percent,
    coalesce(known.uacr_mg_g, urine_albumin_mg_l / (urine_creatinine_umol_l / 1000) * 8.84) AS uacr_mg_g,

    bp_treated,
    cholesterol_treated AS statin,
    corticosteroid,
    atypical_antipsychotic,
    if(has_impotence, true, erectile_dysfunction) AS erectile_dysfunction,

    (has_diabetes OR known.diabetes) IS TRUE AS diabetes,
    -- Type 2 that is treated with insulin is often coded as both.
    has_e10 IS TRUE AND NOT has_e11 AS diabetes_type1,
    has_fibrillation IS TRUE AS atrial_fibrillation,
    has_migraine IS TRUE AS migraine,
    has_arthritis IS TRUE AS rheumatoid_arthritis,
    has_lupus IS TRUE AS sle,
    has_kidney_disease IS TRUE AS ckd,
    has_mental_illness IS TRUE AS severe_mental_illness,
    (has_depression OR seen_gp_for_depression) IS TRUE AS depression,
    (has_stroke OR stroke) IS TRUE AS stroke_tia,
    (has_hypertension OR known.hypertension) IS TRUE AS hypertension,
    has_lipid_disorder IS TRUE AS high_cholesterol
FROM asked
JOIN (SELECT person_id, sex, birth_date FROM people) USING (person_id)
JOIN known_covariates AS known USING (person_id, day)
LEFT JOIN conditions USING (person_id)
ORDER BY person_id
