-- The cases that a rate is fitted to: those of the training people while at risk.
SELECT token AS code, count(*) AS n_fitted
FROM {sequences} AS tokens
SEMI JOIN (FROM {follow_up} WHERE split = 'train') USING (person_id)
SEMI JOIN {at_risk} AS spans
    ON spans.person_id = tokens.person_id
    AND register = if(token = 'death', 'death', register_of(token))
    AND age_days > from_age_days AND age_days <= to_age_days
GROUP BY ALL
