-- Functions for the cells and codes of UK Biobank.

-- Labels are compared by their letters and digits.
CREATE MACRO plain_label(text) AS regexp_replace(lower(text), '[^a-z0-9]', '', 'g');

CREATE MACRO written_number(text, commas_may_be_thousands) AS CASE
    WHEN NOT (commas_may_be_thousands AND regexp_full_match(text, '[-+]?[1-9]\d{0,2},\d{3}'))
        THEN try_cast(replace(replace(text, ',', '.'), '−', '-') AS DOUBLE)
END;

-- The answers of a multiple choice: ["R55","L209"], or labels with | between them. An empty one keeps its place.
-- A file of tabs is read with no quote character, so a cell that was quoted after all is unwrapped here.
CREATE MACRO cell_items(cell) AS coalesce(
    CASE WHEN contains(cell, '[') THEN try_cast(replace(trim(cell, '" '), '""', '"') AS VARCHAR[]) END,
    string_split(replace(cell, '"', ''), '|')
);

-- Parquet gets the same text from an enum, but sooner.
CREATE TYPE register AS ENUM ('primary_care', 'hospital', 'self_report', 'death', 'cancer', 'first_occurrence');

-- The source of a first occurrence, from its code or its label. Each way is slower than the one before.
CREATE MACRO report_code(text) AS CASE
    WHEN strlen(text) <= 2 THEN try_cast(text AS TINYINT)
    WHEN text IS NOT NULL THEN coalesce(
        try_cast(trim(text, '" ') AS TINYINT),
        getvariable('report_codes')[list_position(getvariable('report_labels'), lower(trim(text, '" ')))]::TINYINT,
        getvariable('report_codes')[list_position(getvariable('plain_report_labels'), plain_label(text))]::TINYINT
    )
END;

-- Negative codes are answers, such as "prefer not to answer", and no amounts.
CREATE MACRO amount(number) AS CASE WHEN number > 0 THEN number END;
CREATE MACRO yes_or_no(code) AS CASE WHEN code >= 0 THEN code = 1 END;

-- Whether a choice was ticked. It is unknown for someone who did not answer, or answered with one of the two `declined`.
CREATE MACRO ticked(codes, code, declined := [-1, -3]) AS CASE
    WHEN list_contains(codes, code) THEN true
    WHEN len(codes) > 0 AND NOT (declined[1] IN codes OR declined[2] IN codes OR -99 IN codes) THEN false
END;

CREATE MACRO nation_of(centre) AS CASE
    WHEN centre IN (11004, 11005) THEN 'scotland'
    WHEN centre IN (11003, 11022, 11023) THEN 'wales'
    WHEN centre IS NOT NULL THEN 'england'
END;

CREATE MACRO id_fault(person_id) AS CASE
    WHEN person_id IS NULL THEN 'no person id'
    WHEN person_id ^@ '-' THEN 'negative id'
END;

-- The dates of data coding 819 that stand for no day in a person's life.
CREATE MACRO placeholder_fault(day) AS CASE day
    WHEN DATE '1900-01-01' THEN 'placeholder: no event date'
    WHEN DATE '1901-01-01' THEN 'placeholder: before birth'
    WHEN DATE '1909-09-09' THEN 'placeholder: in the future'
    WHEN DATE '2037-07-07' THEN 'placeholder: in the future'
END;

-- Two placeholders stand for real events: on the day of birth, and later in the year of birth.
CREATE MACRO meant_day(day, birth_date) AS CASE day
    WHEN DATE '1902-02-02' THEN birth_date
    WHEN DATE '1903-03-03' THEN birth_date + ((make_date(year(birth_date), 12, 31) - birth_date) // 2)::INTEGER
    ELSE day
END;

-- Null for every placeholder, and for 1800-01-01 and 1801-01-01, which hospitals write for no date and a wrong one.
CREATE MACRO real_day(day) AS CASE WHEN day > DATE '1909-09-09' AND day <> DATE '2037-07-07' THEN day END;

-- Five characters, without the term's number that some providers add: bxi3, bxi300 and bxi3.00 are bxi3.
CREATE MACRO read_code(code) AS CASE
    WHEN strlen(code) = 5 THEN code
    ELSE rpad(if(strlen(code) = 6 AND code LIKE '%00', left(code, 4), left(split_part(code, ' ', 1), 5)), 5, '.')
END;

-- An export with labels has "C50.9 Breast, unspecified" for C509, and a column of floats has 1749.0 for 1749.
CREATE MACRO bare_code(code) AS tidy_code(CASE
    WHEN strlen(code) <= 4 THEN code
    ELSE regexp_replace(split_part(tidy_name(code), ' ', 1), '^(\d{4,5})\.0$', '\1')
END);
