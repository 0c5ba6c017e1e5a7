-- A person is followed from registration until they leave, or their practice was last collected from.
SELECT
    patid AS person_id,
    CASE gender WHEN '1' THEN 'male' WHEN '2' THEN 'female' END AS sex,
    -- Only children have a month of birth.
    CASE WHEN mob::INTEGER > 0 THEN yob || '-' || mob ELSE yob END AS birth_date,
    strptime(regstartdate, '%d/%m/%Y')::DATE AS records_start_date,
    least(strptime(regenddate, '%d/%m/%Y'), strptime(lcd, '%d/%m/%Y'))::DATE AS exit_date,
    -- CPRD's own estimate, which it recommends over emis_ddate.
    strptime(cprd_ddate, '%d/%m/%Y')::DATE AS death_date,
    region AS centre,
    CASE
        WHEN acceptable IS DISTINCT FROM '1' THEN 'not of research quality'
        WHEN lcd IS NULL THEN error('A practice has no lcd. Add the file of practices that holds it.')
    END AS drop_reason
FROM "*_patient_*"
-- Each set of an extract may list a practice again.
LEFT JOIN (SELECT DISTINCT pracid, lcd, region FROM "*_practice_*") USING (pracid)
