-- How the number of people whom each register follows changes in a month, and the days that this adds to that month.
WITH ends AS (
    FROM sample
    UNPIVOT (
        end_date FOR register IN (hospital_end_date AS hospital, cancer_end_date AS cancer, death_end_date AS death)
    )
    WHERE end_date > entry_date
),

absent AS (SELECT * EXCLUDE (absences), unnest(absences, recursive := true) FROM ends),

changes AS (
    SELECT register, nation, birth_year, unnest([entry_date, end_date]) AS day, unnest([1, -1]) AS change
    FROM ends

    UNION ALL
    SELECT
        register,
        nation,
        birth_year,
        greatest(entry_date, least(end_date, unnest([leave_date, return_date]))),
        unnest([-1, 1])
    FROM absent
)

SELECT
    register,
    nation,
    birth_year,
    month_number(day) AS month,
    sum(change)::DOUBLE AS change,
    sum(change * (last_day(day) - day))::DOUBLE AS days
FROM changes
GROUP BY ALL
