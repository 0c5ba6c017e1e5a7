-- What each distinct text of each column stands for: a number (NaN if it cannot be read), or the codes of its choices.
WITH texts AS (
    SELECT DISTINCT name, text FROM (UNPIVOT answer_texts ON COLUMNS(*) INTO NAME name VALUE text)
),

items AS (
    SELECT name, text, is_choice, filled(item) AS item
    FROM (
        SELECT
            *,
            name IN getvariable('choices') AS is_choice,
            -- The null gives [] a row too.
            unnest(if(is_choice, list_append(cell_items(text), NULL), [text])) AS item
        FROM texts
    )
),

coded AS (
    SELECT
        items.*,
        coalesce(code, written_number(item, getvariable('commas_may_be_thousands'))) AS number,
        -- Of illnesses and medicines, only a few are listed.
        items.name IN (SELECT name FROM labels WHERE is_open) AS is_open
    FROM items
    LEFT JOIN labels ON labels.name = items.name AND plain_label(label) = plain_label(item)
)

SELECT
    coded.name,
    text,
    min(coalesce(number, 'NaN'::DOUBLE)) FILTER (item IS NOT NULL) AS number,
    coalesce(
        list(coalesce(code, getvariable('unreadable_choice'))::INTEGER)
            FILTER (is_choice AND item IS NOT NULL AND (code IS NOT NULL OR NOT coded.is_open)),
        []
    ) AS codes
FROM coded
LEFT JOIN labels ON labels.name = coded.name AND code = number
GROUP BY coded.name, text
