-- Cases and controls. A control is seen to the end of the window, or would be but for death.
SELECT example, outcome, fate = 1 AS is_case
FROM example_fates
WHERE is_case OR is_complete
