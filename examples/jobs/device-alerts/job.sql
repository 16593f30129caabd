-- Raises an alert for each minute in which a device that is in service logs three errors or more.
-- It needs the tables of postgres.sql, and the password in the variable MILLRACE_SECRET_SHOP. Try, three times:
--   echo '{"device_id": 1, "level": "ERROR", "message": "jammed"}' > /dev/udp/127.0.0.1/9527
SET 'pipeline.name' = 'device-alerts';
SET 'execution.checkpointing.interval' = '1 s';  -- An alert shows at the next checkpoint.
SET 'table.exec.state.ttl' = '1 d';              -- Past minutes are forgotten.

-- Minutes count by arrival, since devices' clocks may be wrong. Datagrams that are no JSON are skipped.
CREATE TEMPORARY TABLE device_logs (
  device_id INT, level STRING, message STRING,
  received_at TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', proc_time AS PROCTIME()
) WITH ('connector' = 'udp-log', 'host' = '127.0.0.1', 'port' = '9527', 'format' = 'json', 'json.ignore-parse-errors' = 'true');

CREATE TEMPORARY TABLE devices (device_id INT, name STRING, site STRING, in_service BOOLEAN) WITH (
  'connector' = 'jdbc', 'url' = 'jdbc:postgresql://127.0.0.1:5432/shop', 'table-name' = 'devices',
  'username' = 'millrace', 'password' = '${secret:shop}',
  'lookup.cache' = 'PARTIAL', 'lookup.partial-cache.expire-after-write' = '1 min'
);

CREATE TEMPORARY TABLE alerts (
  minute_start TIMESTAMP_LTZ(3), device_id INT, name STRING, site STRING, errors BIGINT, last_message STRING,
  PRIMARY KEY (minute_start, device_id) NOT ENFORCED
) WITH (
  'connector' = 'jdbc', 'url' = 'jdbc:postgresql://127.0.0.1:5432/shop', 'table-name' = 'alerts',
  'username' = 'millrace', 'password' = '${secret:shop}'
);

-- PostgreSQL's text cannot hold the character U+0000, which anyone could send.
INSERT INTO alerts
SELECT FLOOR(l.received_at TO MINUTE), l.device_id, LAST_VALUE(d.name), LAST_VALUE(d.site), COUNT(*),
       LAST_VALUE(REPLACE(l.message, U&'\0000', ''))
FROM device_logs AS l JOIN devices FOR SYSTEM_TIME AS OF l.proc_time AS d ON l.device_id = d.device_id
WHERE l.level = 'ERROR' AND d.in_service
GROUP BY FLOOR(l.received_at TO MINUTE), l.device_id
HAVING COUNT(*) >= 3;
