-- Each branch's highest and lowest balance, which a change can take back.
SELECT branch, MAX(balance) AS highest, MIN(balance) AS lowest FROM accounts GROUP BY branch
