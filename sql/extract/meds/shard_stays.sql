-- The stays of one shard by each sign of them. One that has not ended has no last day.
WITH marks AS (
    SELECT
        code,
        CASE
            WHEN regexp_full_match(code, '(?i)(HOSPITAL_|INPATIENT_)?(ADMISSION|DISCHARGE)(//.*)?') THEN 'hospital'
            WHEN regexp_full_match(code, '(?i)ED_(REGISTRATION|OUT)(//.*)?') THEN 'emergency'
        END AS sign,
        if(regexp_matches(code, '(?i)^\w*(ADMISSION|REGISTRATION)'), 1, -1) AS step
    FROM shard_codes
    WHERE sign IS NOT NULL
),

-- A day with both an arrival and a departure changes nothing, whichever came first.
turns AS (
    SELECT subject_id, sign, time, sum(step) AS change
    FROM shard
    JOIN marks USING (code)
    WHERE time IS NOT NULL
    GROUP BY ALL
    HAVING change <> 0
)

SELECT
    subject_id AS person_id,
    sign,
    time AS first_date,
    min(time) FILTER (change < 0) OVER (PARTITION BY subject_id, sign ORDER BY time DESC) AS last_date
FROM turns
QUALIFY change > 0

UNION ALL
SELECT subject_id, 'id', min(time), max(time)
FROM shard
WHERE stay_id NOT IN ('', '0')
GROUP BY subject_id, stay_id
HAVING min(time) < max(time)
