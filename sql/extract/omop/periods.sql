-- Each person's periods as one, with the gaps as absences. Periods may overlap or repeat, and one with no end is open.
WITH reaches AS (
    SELECT
        person_id,
        records_start_date AS start_date,
        max(coalesce(exit_date, DATE '9999-12-31')) OVER (in_order ROWS UNBOUNDED PRECEDING) AS leave_date,
        lead(records_start_date) OVER in_order AS return_date
    FROM period_file
    WHERE records_start_date <= coalesce(exit_date, records_start_date)
    WINDOW in_order AS (PARTITION BY person_id ORDER BY records_start_date, exit_date)
)

SELECT
    person_id,
    min(start_date) AS records_start_date,
    CASE WHEN year(max(leave_date)) < 9999 THEN max(leave_date) END AS exit_date,
    list_sort(list({leave_date: leave_date, return_date: return_date}) FILTER (return_date - 1 > leave_date)) AS absences
FROM reaches
GROUP BY person_id
