-- 9, 9.0, ICD-9-CM and a URL that ends in icd-9-cm are one version. Procedures have codes of their own (PCS).
CREATE MACRO version_of(system) AS CASE
    WHEN system IS NULL THEN NULL
    WHEN regexp_full_match(level_key(system), '(.*icd\W?_?)?0?9([\W_]?cm)?') THEN 9
    WHEN regexp_full_match(level_key(system), '(.*icd\W?_?)?10([\W_]?(cm|gm|am|ca|se|who))?') THEN 10
END;
