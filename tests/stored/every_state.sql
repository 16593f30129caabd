-- A job with every kind of state, which prints a digest of each operator's result.
SET 'pipeline.name' = 'every-state';
SET 'execution.checkpointing.interval' = '100 ms';

CREATE TABLE events (
  id INT,
  k  AS MOD(id * 7, 11),
  v  AS MOD(id * 37, 101),
  ts AS TIMESTAMPADD(SECOND, id, TIMESTAMP '2026-01-01 00:00:00'),
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
) WITH ('connector' = 'datagen', 'scan.parallelism' = '1', 'rows-per-second' = '400',
        'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '1000');

CREATE TABLE digests (kind STRING, n BIGINT, total BIGINT) WITH ('connector' = 'print');

CREATE VIEW latest AS SELECT k, v, ts FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) AS n FROM events WHERE MOD(id, 50) < 9) WHERE n = 1;

CREATE VIEW results (kind, x) AS
SELECT 'aggregate', COUNT(DISTINCT v) + MAX(id) + SUM(v) + CARDINALITY(ARRAY_AGG(v)) FROM events GROUP BY k
UNION ALL SELECT 'retracting', MIN(total) FROM (SELECT v, SUM(id) AS total FROM events GROUP BY v) GROUP BY MOD(v, 3)
UNION ALL SELECT 'hop', SUM(v) FROM HOP(TABLE events, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '5' MINUTE)
  GROUP BY window_start, window_end, k
UNION ALL SELECT 'session', SUM(id) FROM SESSION(TABLE events PARTITION BY k, DESCRIPTOR(ts), INTERVAL '20' SECOND)
  GROUP BY window_start, window_end, k
UNION ALL SELECT 'over', SUM(v) OVER (PARTITION BY k ORDER BY ts ROWS 9 PRECEDING) FROM events
UNION ALL SELECT 'top', id FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY v DESC, id) AS n FROM events) WHERE n <= 3
UNION ALL SELECT 'deduplicate', v FROM latest
UNION ALL SELECT 'join', a.v + COALESCE(b.v, 0) FROM events a LEFT JOIN events b ON a.id = 1001 - b.id
UNION ALL SELECT 'interval', a.v * b.v FROM events a JOIN events b
  ON a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' MINUTE
UNION ALL SELECT 'temporal', e.v + l.v FROM events e JOIN latest FOR SYSTEM_TIME AS OF e.ts AS l ON e.k = l.k
UNION ALL SELECT 'window join', a.v + b.id
  FROM (SELECT * FROM TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '3' MINUTE)) a
  JOIN (SELECT * FROM TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '3' MINUTE)) b
  ON a.v = b.v AND a.window_start = b.window_start AND a.window_end = b.window_end
UNION ALL SELECT 'pattern', rise FROM events MATCH_RECOGNIZE (
  PARTITION BY k ORDER BY ts MEASURES LAST(up.v) - low.v AS rise
  PATTERN (low up+ down) DEFINE up AS up.v > low.v, down AS down.v <= low.v);

INSERT INTO digests SELECT kind, COUNT(*), SUM(CAST(x AS BIGINT)) FROM results GROUP BY kind;
