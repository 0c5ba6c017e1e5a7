-- Functions that turn the text of a delivered cell into a value.

-- A cell without padding, or null if it holds one of the usual marks for a missing value.
CREATE MACRO filled(cell) AS CASE
    WHEN strlen(trim(cell)) > 4 THEN trim(cell)
    WHEN upper(trim(cell)) NOT IN ('', '.', '-', 'NA', 'N/A', '#N/A', '<NA>', 'NAN', 'NAT', 'NULL', 'NONE', '\N') THEN trim(cell)
END;

-- DuckDB reads 01/02/03 as a day of the year 1.
CREATE MACRO plausible(moment) AS CASE WHEN moment BETWEEN '1800-01-01' AND '9999-12-31 23:59:59' THEN moment END;

-- Capitals, with no dot and none of the marks that follow a code in print: i21.9, I21.-, G01*.
CREATE MACRO tidy_code(code) AS rtrim(replace(upper(code), '.', ''), '-*+† ');

CREATE MACRO padded(text, digits) AS
    CASE WHEN strlen(text) < digits AND regexp_full_match(text, '\d+') THEN lpad(text, digits, '0') ELSE text END;

-- 123.0 is 123, as saved from a column of floats; 1.2E+11 has lost digits and gives null.
CREATE MACRO whole_id(text) AS CASE
    WHEN NOT (contains(text, '.') OR contains(text, '+') OR contains(text, ',')) THEN text
    WHEN NOT regexp_full_match(text, '-?\d+([.,]\d+)?[eE]\+?\d+') THEN regexp_replace(text, '^(-?\d+)[.,]0{1,2}$', '\1')
END;

-- 2.150 and 2,150 could be thousands, so they give null.
CREATE MACRO whole_number(text) AS try_cast(nullif(regexp_extract(text, '^([-+]?\d+)([.,]0{1,2})?$', 1), '') AS BIGINT);

CREATE MACRO finite(number) AS CASE WHEN isfinite(number) THEN number END;

-- A time is taken as the clock showed it, so that its date is the one that is written.
CREATE MACRO without_zone(text) AS
    CASE WHEN strlen(text) <= 19 THEN text ELSE regexp_replace(text, '\s*(Z|UTC|[-+]\d\d(:?\d\d)?)$', '') END;

-- The part of a date and time that names the day. Seconds since 1960 are cut to whole days.
CREATE MACRO day_text(text) AS CASE
    WHEN abs(try_cast(text AS DOUBLE)) BETWEEN 1e8 AND 1e10 THEN (floor(text::DOUBLE / 86400) * 86400)::BIGINT::VARCHAR
    ELSE regexp_replace(text, '^(.{6,}?)[ T:,]+\d\d?[:.]\d\d([:.]\d\d([.,]\d+)?)?\s*([AaPp][Mm]|Z|UTC|[-+][\d:]+)?$', '\1')
END;

CREATE MACRO time_of(text) AS coalesce(
    try_strptime(
        upper(regexp_extract(text[strlen(day_text(text)) + 1:], '\d\d?:\d\d(:\d\d)?( [AaPp][Mm])?')),
        ['%I:%M:%S %p', '%I:%M %p', '%H:%M:%S', '%H:%M']
    )::TIME,
    '00:00'::TIME
);

CREATE MACRO named_sex(text) AS
    CASE WHEN lower(text) IN ('f', 'female', 'woman') THEN 'female' WHEN lower(text) IN ('m', 'male', 'man') THEN 'male' END;
