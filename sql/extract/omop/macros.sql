-- Concept 0 stands for none.
CREATE MACRO concept_number(text) AS nullif(try_cast(text AS BIGINT), 0);

-- Null for no visit. Nearly every id is a plain number, which is quick to read.
CREATE MACRO visit_key(person_id, id) AS CASE
    WHEN try_cast(id AS BIGINT) = 0 THEN NULL
    WHEN try_cast(id AS BIGINT) IS NOT NULL THEN hash(person_id, id::BIGINT)
    WHEN filled(id) IS NOT NULL THEN hash(person_id, filled(id))
END;

-- Ids from two billion on are a site's own.
CREATE MACRO is_local_concept(id) AS id >= 2000000000;
CREATE MACRO is_icd9cm_concept(id) AS id BETWEEN 44819000 AND 44838999;

CREATE MACRO may_be_diagnosis(origin) AS origin IN ('condition_occurrence', 'observation', 'death');

-- ICD10CM:I21.9 is I21.9.
CREATE MACRO without_icd_prefix(text) AS regexp_replace(upper(text), '^ICD[-_ ]?(9|10)[-_ ]?(CM)?[:/| ]+', '');
CREATE MACRO is_like_icd9(text) AS regexp_full_match(without_icd_prefix(text), '[\d.]{2,5}|\d{3}\.\d\d');
CREATE MACRO is_like_icd10(text) AS regexp_full_match(text, '[A-Z]\d[0-9A-Z](\.?[0-9A-Z]{1,4}|\.-)?[*†+]?');

-- Inpatient stays, with or without the emergency room; the emergency room alone; and outpatient care.
CREATE MACRO visit_setting(concept) AS CASE
    WHEN concept IN (9201, 262, 8717, 32037) THEN 'inpatient'
    WHEN concept IN (9203, 8870) THEN 'emergency'
    WHEN concept IN (9202, 8756, 581477) THEN 'outpatient'
END;

-- Concepts of the domain Condition Status, and those of SNOMED that came before them.
-- To be diagnosed by a procedure, preliminary, and three kinds of referral diagnosis.
CREATE MACRO is_unconfirmed(status) AS status IN (32892, 32899, 32904, 32905, 32910, 4033240);
CREATE MACRO is_cause_of_death(status) AS status IN (32891, 32894, 32895, 32897, 32911);

-- A diagnosis on admission, or before an operation, is a first guess. But some ETLs so mark the final ones that were
-- present on admission: the primary one (32901), and the secondary ones (32907), which nothing then repeats.
CREATE MACRO final_that_replaces(status) AS CASE
    WHEN status IN (32890, 32900, 4203942) THEN 'any'
    WHEN status = 32901 THEN 'main'
    WHEN status = 32907 THEN 'none'
END;

-- The status is primary or secondary, or an underlying or other cause of death. Up to 2020, the type gave a condition's
-- place on a bill: primary or first, or later, on the header or the detail of an inpatient or an outpatient claim.
CREATE MACRO is_main_condition(status, type) AS CASE
    WHEN status IN (32901, 32902, 32903, 32904, 32911) THEN true
    WHEN status IN (32907, 32908, 32909, 32910, 32894, 32897) THEN false
    WHEN type IN (44786627, 44786628, 38000183, 38000184, 38000199, 38000200, 38000215, 38000230) THEN true
    WHEN type = 44786629 OR type BETWEEN 38000185 AND 38000244 OR type BETWEEN 44818709 AND 44818713 THEN false
END;
