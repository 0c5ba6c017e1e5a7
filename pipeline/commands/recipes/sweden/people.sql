-- Dates of death are YYYYMMDD, with 00 for what is not known. Saved from R, they count days since 1970.
WITH deaths AS (
    SELECT lopnr, CASE WHEN length(dodsdat) < 6 THEN (DATE '1970-01-01' + dodsdat::INTEGER)::VARCHAR ELSE dodsdat END AS day
    FROM "*_cod*"
)

-- If you have the migrations, give the day of emigration as exit_date. Without it, people abroad seem to stay healthy.
SELECT
    lopnr AS person_id,
    CASE kon WHEN '1' THEN 'male' WHEN '2' THEN 'female' END AS sex,
    fodelseman AS birth_date,
    coalesce(deaths.day, doddatum) AS death_date
FROM "*demographics*"
LEFT JOIN deaths USING (lopnr)
