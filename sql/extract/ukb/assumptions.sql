-- How many people each stand-in or choice concerns.
SELECT n, text
FROM (
    UNPIVOT (
        SELECT
            count_if(f52 IS NULL) AS "no month of birth, taken as born on 1 July",
            count_if(assessment_date IS NULL)
                AS "no date of recruitment, taken to enter on 2010-10-01 and given no lifestyle tokens",
            count_if(has_two_deaths) AS "two dates of death, of which the earlier is taken"
        FROM participants
        WHERE drop_reason IS NULL AND birth_date IS NOT NULL
    ) ON COLUMNS(*) INTO NAME text VALUE n
)
WHERE n > 0
ORDER BY text
