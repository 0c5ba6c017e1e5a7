-- A hospital sees a person for a year after each contact, and later only if they come back: that time is an absence.
-- Stays in 2010 and 2013 give one from 2011 to 2013, and one from 2014 that never ends.
WITH reaches AS (
    SELECT
        person_id,
        max(last_date) OVER (in_order ROWS UNBOUNDED PRECEDING) + 365 AS leave_date,
        lead(first_date, 1, DATE '9999-12-31') OVER in_order AS return_date
    FROM contacts
    WHERE first_date IS NOT NULL
    WINDOW in_order AS (PARTITION BY person_id ORDER BY first_date, last_date)
)

SELECT person_id, list_sort(list({leave_date: leave_date, return_date: return_date})) AS absences
FROM reaches
WHERE leave_date < return_date
GROUP BY person_id
