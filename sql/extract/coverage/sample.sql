-- The people whose records are counted: everybody, or one in so many of a very large extract.
SELECT
    row_number() OVER () AS person,
    person_id,
    {nation}::VARCHAR AS nation,
    year(birth_date)::INTEGER AS birth_year,
    entry_date,
    exit_date,
    death_date,
    absences,
    least(exit_date, hospital_end_date) AS hospital_end_date,
    least(exit_date, cancer_end_date) AS cancer_end_date,
    least(exit_date, death_end_date) AS death_end_date
FROM people
WHERE hash(person_id) % getvariable('one_in') = 0
