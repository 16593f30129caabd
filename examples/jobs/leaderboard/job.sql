-- Keeps the three players with the most points in the table leaderboard, as scores are added, corrected and deleted.
-- It needs the tables of postgres.sql, and the password in the variable MILLRACE_SECRET_SHOP. Try, in psql:
--   INSERT INTO scores (player, points) VALUES ('gold', 100);
--   TABLE leaderboard;
-- Once the job has ended for good, free the server's log: SELECT pg_drop_replication_slot('leaderboard');
SET 'pipeline.name' = 'leaderboard';
SET 'execution.checkpointing.interval' = '500 ms';  -- The table changes at each checkpoint, in one transaction.

CREATE TEMPORARY TABLE scores (id BIGINT PRIMARY KEY NOT ENFORCED, player STRING, points INT) WITH (
  'connector' = 'postgres-cdc', 'hostname' = '127.0.0.1', 'port' = '5432', 'username' = 'millrace', 'password' = '${secret:shop}',
  'database-name' = 'shop', 'schema-name' = 'public', 'table-name' = 'scores', 'slot.name' = 'leaderboard'
);

CREATE TEMPORARY TABLE leaderboard (place BIGINT PRIMARY KEY NOT ENFORCED, player STRING, points BIGINT) WITH (
  'connector' = 'jdbc', 'url' = 'jdbc:postgresql://127.0.0.1:5432/shop', 'table-name' = 'leaderboard',
  'username' = 'millrace', 'password' = '${secret:shop}', 'sink.parallelism' = '1'
);

INSERT INTO leaderboard
SELECT place, player, points
FROM (
  SELECT player, points, ROW_NUMBER() OVER (ORDER BY points DESC, player) AS place
  FROM (SELECT player, SUM(CAST(points AS BIGINT)) AS points FROM scores GROUP BY player)
)
WHERE place <= 3;
