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

-- Concepts of the domain Condition Status. Up to 2020, a condition's place on a bill was given as its type.
CREATE MACRO is_unconfirmed(status) AS status IN (32892, 32899, 32904, 32905, 32910, 4033240);
CREATE MACRO is_cause_of_death(status) AS status IN (32891, 32894, 32895, 32897, 32911);
CREATE MACRO is_main_condition(status, type) AS CASE
    WHEN status IN (32901, 32902, 32903, 32911) OR type IN (44786627, 44786628, 38000183, 38000199) THEN true
    WHEN status IN (32894, 32897, 32907, 32908, 32909) OR type = 44786629 THEN false
END;
