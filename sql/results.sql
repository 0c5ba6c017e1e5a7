-- The number in each text of `{texts}` (text, n) that is no plain one. <5 is read as 5.
-- 1,200 and 1.200 are read by the decimal mark that the column's other values show.
WITH marked AS (
    SELECT
        *,
        regexp_matches(text, '^[<>≤≥]') AS is_limit,
        regexp_replace(replace(text, '−', '-'), '^[<>≤≥=~]+\s*', '') AS digits,
        CASE
            WHEN regexp_full_match(digits, '[-+]?\d+') THEN 'none'
            WHEN regexp_full_match(digits, '[-+]?[1-9]\d?\d?[.,]\d\d\d') THEN 'either ' || digits[-4]
            WHEN regexp_full_match(digits, '[-+]?(\d*|\d\d?\d?([,\pZ'']\d\d\d)+)(\.\d+)?([eE][-+]?\d+)?') THEN '.'
            WHEN regexp_full_match(digits, '[-+]?(\d*|\d\d?\d?([.\pZ]\d\d\d)+)(,\d+)?([eE][-+]?\d+)?') THEN ','
        END AS mark
    FROM {texts}
),

habits AS (
    SELECT
        {has_fractions} OR count(*) FILTER (mark = '.' AND contains(digits, '.')) > 0 AS has_points,
        coalesce(sum(n) FILTER (mark = ','), 0) > coalesce(sum(n) FILTER (mark = 'either .'), 0) AS has_commas
    FROM marked
),

settled AS (
    SELECT
        *,
        CASE mark
            WHEN 'none' THEN '.'
            WHEN 'either .' THEN if(has_commas AND NOT has_points, ',', '.')
            WHEN 'either ,' THEN CASE WHEN has_commas <> has_points THEN if(has_commas, ',', '.') END
            ELSE mark
        END AS decimal_mark
    FROM marked, habits
)

SELECT
    text,
    n,
    is_limit,
    decimal_mark = ',' AS has_comma,
    finite(try_cast(CASE decimal_mark
        WHEN '.' THEN regexp_replace(digits, '[,\pZ'']', '', 'g')
        WHEN ',' THEN replace(regexp_replace(digits, '[.\pZ]', '', 'g'), ',', '.')
    END AS DOUBLE)) AS number,
    -- A number that is lost, as in 5.2 mmol/L or 120/80. A word, a grade (2+), a range and a titre are none.
    number IS NULL AND regexp_matches(digits, '\pN')
        AND NOT regexp_full_match(digits, '\d\+|[\d.,]+ ?[-:] ?[\d.,]+') AS is_garbled
FROM settled
