-- How many people each stand-in or choice concerns.
SELECT n, text
FROM (
    UNPIVOT (
        SELECT
            count_if(f52 IS NULL) AS "have no month of birth, and are taken as born on 1 July",
            count_if(assessment_date IS NULL)
                AS "have no date of recruitment, so they enter on 2006-03-13 and have no lifestyle tokens",
            count_if(has_two_deaths) AS "have two dates of death, of which the earlier is taken"
        FROM participants
        WHERE drop_reason IS NULL AND birth_date IS NOT NULL
    ) ON COLUMNS(*) INTO NAME text VALUE n
)
WHERE n > 0
ORDER BY text
