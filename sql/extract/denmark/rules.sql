-- The rules that a pair of files and a joined file share. `facts` are those of the row's file.

-- A contact with no end is still open, so its diagnoses are known only when the delivery ends. That does not hold
-- for an emergency visit (patient type 3), or for a stay from before 1994, when there were no outpatient courses.
CREATE MACRO known_on(facts, start_date, end_date, patient_type) AS CASE
    WHEN end_date IS NOT NULL THEN end_date
    WHEN facts.is_open THEN getvariable('delivery_end')::DATE
    WHEN NOT facts.has_end OR start_date < DATE '1994-01-01' OR try_cast(patient_type AS DOUBLE) = 3 THEN start_date
    ELSE getvariable('delivery_end')::DATE
END;

-- A large join is done in parts: some of the pairs, or one slice of the keys of one pair.
CREATE MACRO is_in_part(pair, contact_id) AS
    pair BETWEEN getvariable('first_pair') AND getvariable('last_pair')
    AND (getvariable('n_slices') = 1 OR hash(contact_id) % getvariable('n_slices')::UBIGINT = getvariable('slice'));

CREATE MACRO is_first_part() AS getvariable('first_pair') = 0 AND getvariable('slice') = 0;

CREATE MACRO is_in_lpr2(system) AS getvariable('has_lpr2') AND upper(system) <> 'LPR3';

-- LPR2 has an add-on code in a column of its own, and LPR3 in a row that points to its parent.
CREATE MACRO type_of(type, code, parent_code) AS CASE WHEN parent_code <> code THEN '+' ELSE upper(type) END;
CREATE MACRO code_of(type, code, added_code) AS
    CASE WHEN added_code IS NOT NULL AND type = '+' THEN added_code ELSE code END;

CREATE MACRO doubt_about(facts, type, modifier, refuted) AS CASE
    WHEN try_cast(modifier AS DOUBLE) = 1 THEN 'suspected only (c_diagmod 1)'
    WHEN try_cast(modifier AS DOUBLE) = 2 THEN 'not found (c_diagmod 2)'
    WHEN modifier IS NOT NULL AND try_cast(modifier AS DOUBLE) IS NULL THEN 'a c_diagmod that is no number'
    WHEN refuted <> 'Nej' AND lower(refuted) NOT IN ('nej', 'n', 'no', 'false', '0', '0.0', '0,0') THEN CASE
        WHEN lower(refuted) IN ('ja', 'j', 'yes', 'true', '1', '1.0', '1,0') THEN 'later refuted'
        ELSE 'a senere_afkraeftet that is neither Ja nor Nej'
    END
    WHEN list_contains(getvariable('kept_types'), type) THEN NULL
    WHEN list_contains(getvariable('known_types'), type) THEN 'diagnosis type ' || type
    WHEN facts.has_type THEN 'a missing or unknown diagnosis type'
END;
