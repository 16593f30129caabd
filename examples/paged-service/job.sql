-- In this folder:
--   ./service.py &
--   MILLRACE_SECRET_HELP_DESK=demo millrace sql -j tickets.py -f job.sql
-- Without 'once', the job goes on and waits for new tickets.
CREATE TABLE tickets (
  id BIGINT,
  queue STRING,
  opened_at TIMESTAMP_LTZ(3)
) WITH (
  'connector' = 'tickets',
  'url' = 'http://127.0.0.1:8642',
  'token' = '${secret:help-desk}',
  'once' = 'true'
);

SELECT queue, COUNT(*) AS tickets, MAX(opened_at) AS newest FROM tickets GROUP BY queue;
