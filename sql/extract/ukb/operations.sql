SELECT
    person_id,
    'procedure' AS kind,
    if(opcs4 IS NULL, 'opcs3', 'opcs4') AS system,
    bare_code(coalesce(opcs4, opcs3)) AS code,
    coalesce(real_day(date), start_date) AS date,
    known_date,
    if(has_episode, episode_fault, 'no episode in hesin') AS drop_reason
FROM hesin_oper
LEFT JOIN episodes USING (person_id, episode)
