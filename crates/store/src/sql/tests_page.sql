SELECT revision, record
FROM tests
JOIN (
    SELECT number, SUM(size) OVER (ORDER BY turn) - size AS before
    FROM (
        SELECT number, revision AS turn, OCTET_LENGTH(record) AS size
        FROM tests
        WHERE run_id = $1 AND revision > $2 AND notable >= $3
        ORDER BY revision
        LIMIT $4
    ) AS candidates
) AS sized USING (number)
WHERE run_id = $1 AND before < $5
ORDER BY revision
