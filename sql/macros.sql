-- Functions that queries of every stage may call.

-- Withdrawals and the check for lost zeros compare ids without what a spreadsheet may have changed.
CREATE MACRO bare_id(id) AS upper(ltrim(id, '0'));

CREATE MACRO in_code_range(code, low, high) AS code >= low AND left(code, length(high)) <= high;

-- The register that follows a three-character code.
CREATE MACRO register_of(code) AS CASE WHEN code BETWEEN 'C00' AND 'D48' THEN 'cancer' ELSE 'hospital' END;

-- From the lower birthday up to the day before the upper one.
CREATE MACRO is_aged(birth_date, day, ages) AS
    day >= birth_date + to_years(ages[1]::INTEGER) AND day < birth_date + to_years(ages[2]::INTEGER);
