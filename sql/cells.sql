-- Functions that turn the text of a delivered cell into a value.

-- Without blanks of any kind around it, the quotes that follow such blanks, or the ="007" that guards a spreadsheet's text.
CREATE MACRO unpadded(cell) AS
    regexp_replace(regexp_replace(cell, '^[\pZ\pC]+|[\pZ\pC]+$', '', 'g'), '^=?"\s*([^"]*?)\s*"$', '\1');

-- A cell without padding, or null if it holds one of the usual marks for a missing value.
-- Nearly every cell is settled by its first and last character.
CREATE MACRO filled(cell) AS CASE
    WHEN cell IS NULL OR cell >= '0' AND cell < '{' AND (
        (strlen(cell) > 4 OR cell < '<' OR cell >= 'A' AND cell < 'N' OR cell >= 'O' AND cell < '['
            OR cell >= 'a' AND cell < 'n' OR cell >= 'o')
        AND (strlen(cell) = 1 OR cell[-1] BETWEEN '#' AND 'z')
    ) THEN cell
    WHEN regexp_full_match(cell, '[0-9A-Za-z]+') AND upper(cell) NOT IN ('NA', 'NAN', 'NAT', 'NULL', 'NONE') THEN cell
    WHEN upper(unpadded(cell)) NOT IN ('', '.', '-', 'NA', 'N/A', '#N/A', '<NA>', 'NAN', 'NAT', 'NULL', 'NONE', '\N')
        THEN unpadded(cell)
END;

-- A name with its accents stored one way and single spaces, so that one centre does not become two.
CREATE MACRO tidy_name(text) AS regexp_replace(nfc_normalize(text), '[\pZ\s]+', ' ', 'g');

-- DuckDB reads 01/02/03 as a day of the year 1.
CREATE MACRO plausible(moment) AS CASE WHEN moment BETWEEN '1800-01-01' AND '9999-12-31 23:59:59' THEN moment END;

-- Raises an error for anything but a missing value or a date with no time.
CREATE MACRO plain_date(cell) AS
    CASE WHEN strlen(cell) > 10 THEN ('no ' || cell)::DATE ELSE coalesce(try_cast(cell AS DATE), filled(cell)::DATE) END;

-- The same, with 17/04/2010 too. A file that puts the month first soon has a date that fails.
CREATE MACRO day_first_date(cell) AS CASE
    WHEN cell LIKE '__/__/____' THEN (cell[7:] || '-' || cell[4:5] || '-' || cell[:2])::DATE
    ELSE plain_date(cell)
END;

-- A cell of nothing but codes lists them: "J189,I10", ||J189 ,I10X, E11.2† N08.3*. One with a title may name vitamin B12.
-- A unit separator parts the cells of several columns.
CREATE MACRO is_one_code(cell) AS regexp_full_match(cell, '[\w.-]+');
CREATE MACRO words_in(cell) AS [
    word FOR word IN regexp_split_to_array(cell, '[\s\pZ,;|/+&†‡*!()\[\]{}"'']+')
    IF upper(word) NOT IN ('', '-', 'NA', 'NAN', 'NULL', 'NONE')
];
CREATE MACRO are_codes(words) AS
    coalesce(list_bool_and([regexp_full_match(word, '[\w.-]{3,}') AND regexp_matches(word, '\d') FOR word IN words]), true);
CREATE MACRO codes_in(cell) AS coalesce(
    nullif(list_sort(list_distinct(flatten([
        if(are_codes(words_in(part)), words_in(part), [trim(part)])
        FOR part IN regexp_split_to_array(cell, '[\x1f|]')
    ]))), []),
    [NULL]
);

CREATE MACRO codes_of(cell) AS CASE WHEN is_one_code(cell) THEN [cell] ELSE codes_in(cell) END;

CREATE MACRO level_key(text) AS lower(rtrim(regexp_replace(text, '^(-?\d+)[.,]0+$', '\1'), '.'));

-- Capitals, with no dot and none of the marks that follow a code in print: i21.9, I21.-, G01*.
CREATE MACRO tidy_code(code) AS rtrim(replace(upper(code), '.', ''), '-*+† ');

-- Whether a text is a code's category, or the code with its title.
CREATE MACRO restates_code(text, code) AS
    regexp_full_match(text, '\S{3,}( \pL{2}.*)?') AND tidy_code(code) ^@ tidy_code(split_part(text, ' ', 1));

-- Stored as a number, 038.9 became 38.9.
CREATE MACRO tidy_icd9(code) AS
    tidy_code(CASE WHEN strpos(code, '.') IN (2, 3) AND code < ':' THEN repeat('0', 4 - strpos(code, '.')) || code ELSE code END);

CREATE MACRO is_in_period(day, period) AS day BETWEEN period.first AND period.last;

CREATE MACRO padded(text, digits) AS
    CASE WHEN strlen(text) < digits AND regexp_full_match(text, '\d+') THEN lpad(text, digits, '0') ELSE text END;

-- 123.0 is 123, as saved from a column of floats, and R writes 7000000 as 7e+06. 1.2E+11 has lost digits and gives null.
CREATE MACRO whole_id(text) AS CASE
    WHEN NOT (contains(text, '.') OR contains(text, '+') OR contains(text, ',')) THEN text
    WHEN regexp_full_match(text, '\d(\.\d)?e\+0[5-9]') THEN text::DOUBLE::BIGINT::VARCHAR
    WHEN NOT regexp_full_match(text, '-?\d+([.,]\d+)?[eE]\+?\d+') THEN regexp_replace(text, '^(-?\d+)[.,]0{1,2}$', '\1')
END;

-- 2.150 and 2,150 could be thousands, so they give null.
CREATE MACRO whole_number(text) AS CASE
    WHEN regexp_full_match(text, '[-+]?\d+([.,]0{1,2})?') THEN try_cast(replace(text, ',', '.') AS BIGINT)
    WHEN regexp_full_match(text, '-?\d(\.\d+)?[eE]\+?0*\d') THEN CASE WHEN text::DOUBLE % 1 = 0 THEN text::DOUBLE::BIGINT END
END;

CREATE MACRO finite(number) AS CASE WHEN isfinite(number) THEN number END;

-- A time is taken as the clock showed it. DuckDB would take PM for a zone.
CREATE MACRO has_no_zone(text) AS strlen(text) <= 10 OR strlen(text) = 19 AND text[17] = ':';
CREATE MACRO iso_moment(text) AS try_cast(CASE
    WHEN has_no_zone(text) THEN text
    WHEN NOT regexp_matches(text, '(?i)[ap]m|[ T]24:') THEN regexp_replace(text, '\s*(Z|UTC|[-+]\d\d(:?\d\d)?)$', '')
END AS TIMESTAMP);

-- Null for a time that names no zone.
CREATE MACRO is_in_utc(text) AS CASE
    WHEN has_no_zone(text) THEN NULL
    WHEN regexp_matches(text, ':[\d.]+\s*(Z|UTC|GMT|[-+]00(:?00)?)$') THEN true
    WHEN regexp_matches(text, ':[\d.]+\s*([-+]\d\d(:?\d\d)?|[A-Z]{2,3}T)$') THEN false
END;

-- A count of days, or of seconds if it is large, as a count of days. Eight digits are YYYYMMDD, and 04.2021 is a month.
CREATE MACRO day_count(text) AS CASE
    WHEN regexp_full_match(text, '\d\d?\.(19|20)\d\d|(19|20)\d\d\.(0[1-9]|1[0-2])') THEN NULL
    WHEN abs(try_cast(replace(text, ',', '.') AS DOUBLE)) < 1e6 THEN replace(text, ',', '.')::DOUBLE
    WHEN abs(try_cast(text AS DOUBLE)) BETWEEN 1e8 AND 1e10 THEN text::DOUBLE / 86400
END;

-- The part of a date and time that names the day. Counts of days and of seconds are cut to whole days.
CREATE MACRO day_text(text) AS CASE
    WHEN day_count(text) IS NOT NULL
        THEN (floor(day_count(text)) * CASE WHEN abs(try_cast(text AS DOUBLE)) >= 1e8 THEN 86400 ELSE 1 END)::BIGINT::VARCHAR
    ELSE regexp_replace(text, '^(.{6,}?)[ T:,]+\d\d?[:.]\d\d([:.]\d\d([.,]\d+)?)?\s*([AaPp][Mm]|Z|UTC|[-+][\d:]+)?$', '\1')
END;

CREATE MACRO time_of(text) AS CASE
    WHEN day_count(text) IS NOT NULL
        THEN '00:00'::TIME + to_seconds(round((day_count(text) - floor(day_count(text))) * 86400)::BIGINT)
    WHEN regexp_full_match(text, '\d{14}') THEN try_strptime(text[9:], '%H%M%S')::TIME
    ELSE coalesce(
        try_strptime(
            regexp_extract(upper(translate(text[length(day_text(text)) + 1:], '. ', ':')), '\d\d?:\d\d(:\d\d)?([AP]M)?'),
            ['%I:%M:%S%p', '%I:%M%p', '%H:%M:%S', '%H:%M']
        )::TIME,
        '00:00'::TIME
    )
END;

CREATE MACRO named_sex(text) AS CASE
    WHEN lower(rtrim(text, '.')) IN ('f', 'female', 'woman') THEN 'female'
    WHEN lower(rtrim(text, '.')) IN ('m', 'male', 'man') THEN 'male'
END;
