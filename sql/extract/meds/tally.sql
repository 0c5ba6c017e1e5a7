-- Events of diagnoses, the codes in them, diagnoses of no known system, facts about a person, and all the rest.
SELECT
    count(*) FILTER (kind IN ('icd10', 'icd9', 'other_system')),
    coalesce(sum(len(codes_of(value))) FILTER (kind IN ('icd10', 'icd9')), 0)::BIGINT + count(*) FILTER (kind = 'other_system'),
    count(*) FILTER (kind = 'other_diagnosis'),
    count(*) FILTER (kind NOT IN ('icd10', 'icd9', 'other_system', 'other_diagnosis', 'span')),
    coalesce(sum(n_other), 0)::BIGINT
FROM facts
