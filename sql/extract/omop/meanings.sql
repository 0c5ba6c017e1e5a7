-- What each coding stands for. A drug has a row for each ingredient, and any other coding has one.
WITH joined AS (
    SELECT
        given.*,
        standard,
        source,
        -- The vocabulary decides an ICD code's table, so that Z85.3, a history of breast cancer, is an observation.
        CASE WHEN source.icd_version IS NOT NULL THEN source WHEN standard.icd_version IS NOT NULL THEN standard END AS icd,
        source_codes AS valued,
        CASE
            WHEN origin IN ('condition_occurrence', 'death') THEN 'diagnosis'
            WHEN origin <> 'drug_exposure' AND ((icd).id IS NOT NULL OR source_codes.code IS NOT NULL) THEN 'diagnosis'
            WHEN origin = 'observation' AND standard.domain = 'Condition' THEN 'diagnosis'
            WHEN origin = 'drug_exposure' THEN 'drug'
            WHEN origin = 'procedure_occurrence' THEN 'procedure'
            ELSE 'measurement'
        END AS kind,
        icd10_of_concepts.icd10 AS icd10_of_standard,
        -- With no vocabulary, units of one id are one, however the sources spelt them.
        coalesce(unit.code, usual_units.unit, source_unit, 'omop:' || unit_concept_id) AS unit_name
    FROM given
    LEFT JOIN concepts AS standard ON standard.id = given.concept_id
    LEFT JOIN concepts AS source ON source.id = source_concept_id
    LEFT JOIN concepts AS unit ON unit.id = unit_concept_id
    LEFT JOIN usual_units ON usual_units.id = unit_concept_id
    LEFT JOIN source_codes USING (coding)
    LEFT JOIN icd10_of_concepts ON icd10_of_concepts.concept_id = given.concept_id
),

chosen AS (
    SELECT
        joined.*,
        row_number() OVER (PARTITION BY coding ORDER BY ingredient.id) > 1 AS is_further,
        getvariable('mapped_systems')::VARCHAR[] AS mapped,
        CASE
            WHEN kind = 'diagnosis' AND icd.id IS NOT NULL
                THEN ['source concepts', 'icd' || icd.icd_version, regexp_extract(icd.code, '^[\w.]{1,8}'), NULL]
            WHEN valued.code IS NOT NULL THEN ['source values', valued.system, valued.code, source.name]
            WHEN kind = 'diagnosis' AND system_name(source.vocabulary) IN mapped
                THEN ['source concepts', source.vocabulary, source.code, source.name]
            WHEN kind = 'diagnosis' AND icd10_of_standard IS NOT NULL AND system_name(standard.vocabulary) NOT IN mapped
                THEN ['standard concepts, taken back to ICD-10', 'icd10', icd10_of_standard, NULL]
            -- These have a hierarchy in their codes, which SNOMED and RxNorm lack.
            WHEN kind = 'drug' AND source.vocabulary = 'ATC'
                OR kind = 'procedure' AND source.vocabulary IN ('ICD10PCS', 'ICD9Proc', 'OPCS4')
                THEN ['source concepts', source.vocabulary, source.code, NULL]
            WHEN kind = 'drug' AND regexp_full_match(source_value, '[A-Z]\d\d[A-Z]{2}(\d\d)?')
                THEN ['source values', 'atc', source_value, NULL]
            WHEN ingredient.id IS NOT NULL
                THEN ['standard concepts', ingredient.vocabulary, ingredient.code, ingredient.name]
            WHEN standard.id IS NOT NULL THEN ['standard concepts', standard.vocabulary, standard.code, standard.name]
            WHEN joined.concept_id IS NOT NULL THEN ['concept ids', 'omop', joined.concept_id::VARCHAR, source.name]
            WHEN source.id IS NOT NULL THEN ['source concepts', source.vocabulary, source.code, source.name]
            WHEN source_concept_id IS NOT NULL THEN ['concept ids', 'omop', source_concept_id::VARCHAR, NULL]
            WHEN source_value <> '0' THEN ['source values of no known system', 'local', source_value, NULL]
        END AS choice
    FROM joined
    LEFT JOIN (SELECT DISTINCT * FROM ingredients) AS parts
        ON parts.concept_id = joined.concept_id
        AND kind = 'drug'
        AND source.vocabulary IS DISTINCT FROM 'ATC'
        AND NOT regexp_full_match(coalesce(source_value, ''), '[A-Z]\d\d[A-Z]{2}(\d\d)?')
    LEFT JOIN concepts AS ingredient ON ingredient.id = ingredient_id
),

named AS (
    SELECT
        coding, origin, kind, is_further, n, n_values, concept_id, source_concept_id, source_value,
        choice[1] AS way,
        choice[2] AS system,
        CASE
            WHEN kind <> 'diagnosis' OR system IN ('icd10', 'either') THEN choice[3]
            WHEN system = 'icd9' THEN 'ICD9:' || choice[3]
            ELSE other_code(system, choice[3])
        END AS code,
        choice[4] AS name,
        CASE WHEN kind = 'measurement' THEN unit_name END AS unit,
        system IS NOT DISTINCT FROM 'either' AS is_either_version,
        coalesce(origin = 'death' OR is_cause_of_death(status_id), false) AS is_cause_of_death,
        if(origin = 'death', true, is_main_condition(status_id, type_id)) AS is_main,
        final_that_replaces(status_id) AS gives_way_to,
        coalesce(is_unconfirmed(status_id) OR lower(source_status) SIMILAR TO getvariable('doubted'), false) AS is_doubted
    FROM chosen
)

SELECT
    *,
    -- An ETL writes a row for each standard concept that a source code maps to.
    kind = 'diagnosis' AND count(DISTINCT concept_id) OVER (PARTITION BY code, source_concept_id, source_value) > 1
        AS has_several_concepts
FROM named
