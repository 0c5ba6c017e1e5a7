-- Functions that queries of every stage may call.

-- Withdrawals and the check for lost zeros compare ids without what a spreadsheet may have changed.
CREATE MACRO bare_id(id) AS upper(ltrim(id, '0'));

-- Output folders remember withdrawals by this, so neither it nor bare_id may ever give another result.
CREATE MACRO keyed_hash(secret, id) AS left(sha256(secret || bare_id(id)), 32);

-- The last character of Unicode sorts after whatever may follow `high`.
CREATE MACRO in_code_range(code, low, high) AS code >= low AND code < high || chr(1114111);

-- These say what models/tokens.py says. A code is ICD-10, in capitals, or system:CODE, which sorts after those.
-- The third character is a letter in some American categories (C4A). CXX is Delphi's unknown cancer.
-- GLOB is ten times as fast as a regular expression.
CREATE MACRO is_icd10(code) AS
    code GLOB '[A-Z][0-9][0-9A-Z]*' AND strlen(code) <= 8 AND NOT code GLOB '*[!0-9A-Z]*' OR code = 'CXX';
-- The length is tested apart, as a pattern with 200 Unicode classes is slow to compile.
CREATE MACRO is_other_code(code) AS CASE
    WHEN NOT contains(code, ':') THEN false
    ELSE regexp_full_match(code, '[a-z][a-z0-9_]{0,39}:[^\s\pC]\PC*') AND length(code) - strpos(code, ':') <= 200
        AND NOT regexp_matches(code, '^(outcome|death|drug|procedure|measurement|icd10):')
END;
CREATE MACRO is_code(code) AS CASE WHEN code < 'a' THEN is_icd10(code) ELSE is_other_code(code) END;
CREATE MACRO token_of(code) AS CASE WHEN code < 'a' THEN left(code, 3) ELSE code END;

CREATE MACRO is_disease(token) AS CASE WHEN token < 'a' THEN strlen(token) = 3 AND is_icd10(token) ELSE is_other_code(token) END;
CREATE MACRO is_named(token) AS token ^@ 'outcome:' OR token ^@ 'death:';
CREATE MACRO is_outcome(token) AS is_disease(token) OR is_named(token) OR token = 'death';

-- Of a token or a full code.
CREATE MACRO register_of(token) AS CASE
    WHEN token < 'a' THEN if(token >= 'C00' AND token < 'D49', 'cancer', 'hospital')
    WHEN token = 'death' OR token ^@ 'death:' THEN 'death'
    WHEN token ^@ 'outcome:' AND regexp_matches(token, ' \[cancer(, (fe)?male)?\]$') THEN 'cancer'
    ELSE 'hospital'
END;

-- A diagnosis that is not in ICD-9 or ICD-10, as a source hands it over. Its code keeps its letter case and dots.
CREATE MACRO system_key(system) AS regexp_replace(regexp_replace(lower(system), '\.0$', ''), '[^a-z0-9_]+', '', 'g');
CREATE MACRO system_name(system) AS CASE
    WHEN system = 'snomed' OR regexp_full_match(system_key(system), '.*snomed.*|sct') THEN 'snomed'
    WHEN system_key(system) >= 'a' THEN system_key(system)
    WHEN system_key(system) IN ('7', '8', '11') THEN 'icd' || system_key(system)
END;
CREATE MACRO other_code(system, code) AS system_name(system) || ':' || CASE
    WHEN regexp_full_match(code, '[!-~]*[!-/1-~]|\d+') THEN code
    WHEN system_name(system) = 'snomed' THEN regexp_replace(trim(code), '\.0$', '')
    ELSE trim(regexp_replace(nfc_normalize(code), '[\pZ\s]+', ' ', 'g'))
END;

-- From the lower birthday up to the day before the upper one.
CREATE MACRO is_aged(birth_date, day, ages) AS
    day >= birth_date + to_years(ages[1]::INTEGER) AND day < birth_date + to_years(ages[2]::INTEGER);

-- The first rule of eligibility, or of a subgroup, that a person does not meet on a day. `set_rules` gives the rules.
CREATE MACRO unmet_rule(sex, birth_date, records_start_date, day, has_excluded, has_required) AS CASE
    WHEN sex <> getvariable('sex') THEN 'sex'
    WHEN NOT is_aged(birth_date, day, getvariable('rule_ages')::INTEGER[]) THEN 'age'
    WHEN day - records_start_date < floor(getvariable('history_years')::DOUBLE * 365.25) THEN 'history too short'
    WHEN has_excluded THEN 'has an excluded disease'
    WHEN getvariable('needs_disease') AND has_required IS NOT true THEN 'lacks a required disease'
END;

CREATE MACRO age_in_days(birth_date, day) AS (day - birth_date)::INTEGER;

-- A number in [0, 1) from the first 32 bits of the MD5, which any language can work out again.
CREATE MACRO uniform_hash(text) AS ('0x' || left(md5(text), 8))::UBIGINT / 4294967296;

-- A person is seen on the day they leave and on the day they return.
-- The first departure of the stays abroad that are not over by a day, and that departure if it is already past.
CREATE MACRO next_leave(absences, day) AS list_min([a.leave_date FOR a IN absences IF a.return_date > day]);
CREATE MACRO left_before(absences, day) AS CASE WHEN next_leave(absences, day) < day THEN next_leave(absences, day) END;

-- The stretches that a study says were not recorded, as absences of everybody.
CREATE MACRO records_gaps() AS getvariable('records_gaps')::STRUCT(leave_date DATE, return_date DATE)[];

-- What was recorded in such a stretch after all is history, unlike a diagnosis from a stay abroad.
CREATE MACRO is_abroad(absences, day) AS
    absences IS NOT NULL AND left_before(absences, day) IS NOT NULL AND left_before(records_gaps(), day) IS NULL;

-- The same absences in order, with those that overlap or touch made one.
CREATE MACRO joined_absences(absences) AS list_sort(list_distinct([
    {
        leave_date: a.leave_date,
        return_date: list_min([
            b.return_date FOR b IN absences IF b.return_date >= a.return_date AND NOT list_bool_or([
                c.leave_date <= b.return_date AND c.return_date > b.return_date FOR c IN absences
            ])
        ])
    }
    FOR a IN absences
    IF NOT list_bool_or([b.leave_date < a.leave_date AND b.return_date >= a.leave_date FOR b IN absences])
]));

CREATE MACRO month_number(day) AS (12 * year(day) + month(day) - 1)::INTEGER;

-- A stay is coded at its end, and a cancer may be registered after an autopsy. Such a record counts on the day of death.
CREATE MACRO last_record_date(death_date) AS death_date + 30;

-- Half the 95% interval of a mean of AUCs. The errors due to the cases are independent between diseases, and those due
-- to the controls, whom all share, are taken to add up in full. An interval is cut at 0 or 1, so its longer half counts.
CREATE MACRO mean_auc_margin(auc, low, high, control_error) AS sqrt(
    list_sum(list_sort(list(greatest(greatest(high - auc, auc - low) ** 2 - (1.959964 * control_error) ** 2, 0))))
    + (1.959964 * list_sum(list_sort(list(control_error)))) ** 2
) / count(auc);
