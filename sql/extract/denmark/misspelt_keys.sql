WITH orphans AS MATERIALIZED (
    SELECT pair, bare_id(contact_id) AS bare_key
    FROM (SELECT getvariable('diagnosis_files')[file + 1].pair AS pair, contact_id FROM diagnosis_rows)
    ANTI JOIN contacts USING (pair, contact_id)
)

SELECT count(*)
FROM orphans
SEMI JOIN (SELECT pair, bare_id(contact_id) AS bare_key FROM contacts) USING (pair, bare_key)
