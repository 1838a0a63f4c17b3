-- One statement reads both tables, since rows move from the second to the first. An appended row has 0 seconds.
SELECT second, seconds, record FROM (
    SELECT second, seconds, record FROM intervals
    WHERE run_id = $1 AND second + seconds > $2
    ORDER BY second LIMIT $3
) AS page
UNION ALL
SELECT 0, 0, record FROM new_series WHERE run_id = $1
ORDER BY 1
