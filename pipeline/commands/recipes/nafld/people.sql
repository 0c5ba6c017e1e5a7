-- The files have no dates, only days since each person's index. So everybody enters on one nominal day.
WITH lives AS (SELECT *, DATE '2000-01-01' AS index_date FROM nafld1)

SELECT
    id AS person_id,
    CASE male WHEN '1' THEN 'male' WHEN '0' THEN 'female' END AS sex,
    -- The age is in whole years, so the birthday is half a year back on average.
    index_date - round((age::INTEGER + 0.5) * 365.25)::INTEGER AS birth_date,
    index_date AS entry_date,
    index_date + futime::INTEGER AS exit_date,
    CASE WHEN status = '1' THEN index_date + futime::INTEGER END AS death_date
FROM lives
