-- Deaths after an exit, and how many to expect then at the rates that people of the same decade of age have before it.
WITH lives AS (
    SELECT
        *,
        death_date IS NOT DISTINCT FROM exit_date AS dies_followed,
        if(may_die_unseen, coalesce(death_date, max(greatest(exit_date, death_date)) OVER ()), exit_date) AS last_date
    FROM candidates
    WHERE fault IS NULL
),

decades AS (
    SELECT
        count_if(dies_followed AND exit_date >= low AND exit_date < high) AS n_deaths,
        sum(greatest(0, least(exit_date, high) - greatest(entry_date, low))) AS days_followed,
        sum(greatest(0, least(last_date, high) - greatest(exit_date, low))) AS days_after_exit
    FROM (
        SELECT *, birth_date + 3652 * decade::INTEGER AS low, low + 3652 AS high FROM lives, range(12) AS each(decade)
    )
    GROUP BY decade
)

SELECT coalesce(sum(days_after_exit * n_deaths / nullif(days_followed, 0)), 0)
FROM decades
