-- The moves I 1990, U 1995, U 1996, I 2000, U 2010 give an arrival in 1990, a stay abroad from 1995 to 2000, and a
-- departure in 2010. A move in and a move out on one day cancel.
WITH days AS (
    SELECT person_id, date, min(direction) AS direction
    FROM move_rows
    WHERE drop_reason IS NULL
    GROUP BY person_id, date
    HAVING min(direction) = max(direction)
),

turns AS (
    FROM days
    QUALIFY direction IS DISTINCT FROM lag(direction) OVER (PARTITION BY person_id ORDER BY date)
),

spans AS (
    SELECT
        *,
        row_number() OVER in_order = 1 AS is_first,
        lead(date) OVER in_order AS next_date,
        next_date <= coalesce(getvariable('follow_up_end')::DATE, next_date) AS comes_back
    FROM turns
    WINDOW in_order AS (PARTITION BY person_id ORDER BY date)
)

SELECT
    person_id,
    min(date) FILTER (direction = 'I' AND is_first) AS arrival_date,
    min(date) FILTER (direction = 'U' AND comes_back IS NOT true) AS departure_date,
    list_sort(list({'leave_date': date, 'return_date': next_date}) FILTER (direction = 'U' AND comes_back)) AS stays
FROM spans
GROUP BY person_id
