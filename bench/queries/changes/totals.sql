-- Each branch's open accounts.
SELECT branch, COUNT(*) AS accounts, SUM(balance) AS total FROM accounts WHERE state = 'open' GROUP BY branch
