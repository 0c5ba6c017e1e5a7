-- With no day of birth, it is the first of the month; with no month either, 1 July.
SELECT * REPLACE (
    coalesce(birth_date, CASE WHEN birth_year BETWEEN 1850 AND 2100 THEN
        make_date(birth_year, CASE WHEN birth_month BETWEEN 1 AND 12 THEN birth_month ELSE 7 END, 1)
    END) AS birth_date
)
FROM person_files
