SELECT person_id, min({day: date, site: care_site_id}).site AS first_site
FROM visit_file
WHERE care_site_id <> '0' AND date IS NOT NULL
GROUP BY person_id
