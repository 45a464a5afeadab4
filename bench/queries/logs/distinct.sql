-- Each service's visitors and visits.
SELECT service, COUNT(DISTINCT visitor) AS visitors, COUNT(DISTINCT visit) AS visits FROM logs GROUP BY service
