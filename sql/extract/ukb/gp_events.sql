-- What each row of gp_clinical is. Read's chapters A to Z are diagnoses, and 7 is operations; CTV3's X and Y are anything.
-- Which column has the value follows Denaxas et al. (2020, doi:10.1093/jamiaopen/ooaa047). A value of 0 stands for none.
WITH coded AS (
    SELECT
        person_id,
        provider,
        date,
        if(read2 IS NULL, 'ctv3', 'read2') AS system,
        read_code(coalesce(read2, ctv3)) AS code,
        nullif(finite(written_number(value1, true)), 0) AS first_value,
        nullif(finite(written_number(value2, true)), 0) AS second_value
    FROM gp_clinical
),

valued AS (
    SELECT
        *,
        -- One row has both blood pressures, in an order that differs between providers.
        CASE WHEN code = '246..' AND first_value <> second_value THEN least(first_value, second_value) END AS diastolic,
        CASE
            WHEN code = '246..' THEN CASE WHEN diastolic IS NOT NULL THEN greatest(first_value, second_value) END
            -- A Scottish row of weight has the height first.
            WHEN provider = 'scotland' AND code = '22A..' THEN second_value
            WHEN provider = 'scotland' AND code NOT IN ('229..', '2469.', '246A.') THEN coalesce(second_value, first_value)
            ELSE first_value
        END AS value,
        left(code, 1) AS chapter
    FROM coded
)

SELECT
    person_id,
    date,
    system,
    if(diastolic IS NULL, code, '2469.') AS code,
    value,
    diastolic,
    -- Most rows have no unit. British practices have used two for each of these, whose values lie far apart: height,
    -- haemoglobin, its concentration in red cells, haematocrit, and HbA1c under its codes for mmol/mol and under the others.
    CASE
        WHEN value IS NULL THEN NULL
        WHEN code ^@ '229' THEN if(value < 3, 'm', 'cm')
        WHEN code ^@ '423' OR code IN ('Xa96v', 'XE2m6', 'XM1Vu') THEN if(value < 26, 'g/dL', 'g/L')
        WHEN code ^@ '429' THEN if(value < 100, 'g/dL', 'g/L')
        WHEN code ^@ '425' OR code IN ('X76tb', 'X76tc', 'XE2Zq') THEN if(value < 1, 'L/L', '%')
        WHEN code IN ('42W5.', 'XaPbt') THEN if(value < 15, '%', 'mmol/mol')
        WHEN code ^@ '42W' OR code IN ('44TB.', 'XaERp', 'XE24t', 'X80U3') THEN if(value < 20, '%', 'mmol/mol')
    END AS unit,
    CASE
        WHEN chapter = '7' THEN 'procedure'
        WHEN value IS NOT NULL AND (chapter < 'A' OR system = 'ctv3' AND chapter IN ('X', 'Y')) THEN 'measurement'
        WHEN chapter BETWEEN 'A' AND 'Z' THEN 'diagnosis'
    END AS kind
FROM valued
