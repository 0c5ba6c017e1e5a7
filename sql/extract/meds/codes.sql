-- What a MEDS code says, in the spellings of the common ETLs. `code` is in capitals.

-- DIAGNOSIS//ICD//10//I219, ED//DIAGNOSIS//ICD//9//4019, ICD10CM/I21.9, DIAGNOSIS//ICD10//I21.9//START.
-- Procedures are left out by their prefix, for B211YZZ of ICD-10-PCS has the form of a diagnosis.
CREATE MACRO icd_parts(code) AS regexp_extract(
    code,
    '^(?:(?:(?:ED|HOSPITAL)[/_]+)?(?:DIAGNOSIS|DIAGNOSES|DIAG|DX|CONDITION)[/_]+)?'
        || 'ICD[-/_]*(9|10)[-/_]*(?:CM|GM|CN|AM)?[/:]+([^/]+)(?://START)?$',
    ['version', 'code']
);

CREATE MACRO own_prefix(code) AS
    list_reverse_sort([length(p) FOR p IN getvariable('prefixes')::VARCHAR[] IF
        code ^@ upper(p) AND (p <> '' OR is_icd10(tidy_code(code)))])[1];

-- The SNOMED codes were those for birth and death up to MEDS 0.2; 8532 and 8507 are OMOP's sexes.
CREATE MACRO meaning_of(code) AS CASE
    WHEN regexp_full_match(code, 'MEDS_BIRTH(//.*)?|SNOMED/(184099003|3950001)') THEN {kind: 'birth', value: NULL}
    WHEN regexp_full_match(code, 'MEDS_DEATH(//.*)?|SNOMED/419620001') THEN {kind: 'death', value: NULL}
    WHEN regexp_full_match(code, '((MIMIC_IV_|DEMOGRAPHICS?/+))?(GENDER|SEX)([/:_]+[^/]+)?') THEN {
        kind: 'sex',
        value: replace(replace(nullif(regexp_extract(code, '(?:GENDER|SEX)[/:_]+(.+)$', 1), ''), '8532', 'F'), '8507', 'M')
    }
    WHEN regexp_full_match(code, 'LIFECOURSE//[A-Z_]+(//(LOW|MID|HIGH))?')
        THEN {kind: lower(split_part(code, '//', 2)), value: nullif(lower(split_part(code, '//', 3)), '')}
    WHEN icd_parts(code).version <> '' THEN {kind: 'icd' || icd_parts(code).version, value: icd_parts(code).code}
    WHEN own_prefix(code) IS NOT NULL THEN {kind: 'icd10', value: code[own_prefix(code) + 1:]}
END;

-- DIAGNOSIS//SNOMED//22298006 is of another system. One that names none, or ICD in a spelling that is not known, is
-- counted: passing over many would leave people seeming well. Here `code` keeps its letter case.
CREATE MACRO system_parts(code) AS regexp_extract(
    code, '(?i)^(?:(?:ED|HOSPITAL)[/_]+)?(?:DIAGNOSIS|DIAGNOSES|DIAG|DX|CONDITION)//([^/]+)//(.+?)(?://START)?$', ['system', 'code']
);
CREATE MACRO other_diagnosis(code) AS CASE
    WHEN NOT regexp_matches(code, '(?i)^((ED|HOSPITAL)[/_]+)?(DIAGNOSIS|DIAGNOSES|DIAG|DX|CONDITION)/') OR code ILIKE '%//END'
        THEN NULL
    WHEN NOT regexp_matches(code, '(?i)//ICD[-_]*(9|10|//)') AND is_other_code(other_code(system_parts(code).system, system_parts(code).code))
        THEN {kind: 'other_system', value: other_code(system_parts(code).system, system_parts(code).code)}
    ELSE {kind: 'other_diagnosis', value: NULL::VARCHAR}
END;
