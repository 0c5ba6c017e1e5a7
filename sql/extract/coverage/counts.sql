-- The source "all" leaves out the causes of death, which go on when a register of diagnoses has stopped.
WITH by_source AS MATERIALIZED (
    SELECT register::VARCHAR AS register, source, nation, birth_year, month, sum(n) AS n, sum(n * n) AS squares
    FROM records
    JOIN sample USING (person)
    WHERE month IS NOT NULL
    GROUP BY ALL
),

largest AS (
    SELECT source FROM by_source WHERE source <> 'all' GROUP BY source ORDER BY sum(n) DESC, source LIMIT 8
)

SELECT register, source, nation, birth_year, month, sum(n)::DOUBLE AS n, sum(squares)::DOUBLE AS squares
FROM (
    SELECT * REPLACE ('all' AS source) FROM by_source WHERE source <> 'death'

    UNION ALL
    SELECT * REPLACE (if(source IN (FROM largest), source, 'others') AS source)
    FROM by_source
    QUALIFY count(DISTINCT by_source.source) OVER (PARTITION BY register) > 1

    UNION ALL
    SELECT 'death', 'all', nation, birth_year, month_number(death_date), 1, 1
    FROM sample
    WHERE death_date > entry_date AND death_date <= death_end_date
)
GROUP BY ALL
