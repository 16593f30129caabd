-- Generated orders, summed for each shop every five seconds, and written exactly once to the volume "output".
SET 'pipeline.name' = 'example';

CREATE TEMPORARY TABLE orders (
  id       BIGINT,
  cents    INT,
  sold_at  TIMESTAMP_LTZ(3),
  shop     AS MOD(id, 4),
  WATERMARK FOR sold_at AS sold_at - INTERVAL '1' SECOND
) WITH (
  'connector' = 'datagen',
  'rows-per-second' = '1000',
  'fields.id.kind' = 'sequence', 'fields.id.start' = '0', 'fields.id.end' = '1000000000000',
  'fields.cents.min' = '100', 'fields.cents.max' = '20000'
);

CREATE TEMPORARY TABLE sales (
  shop BIGINT, orders BIGINT, first_order BIGINT, last_order BIGINT, cents BIGINT, window_end TIMESTAMP(3)
) WITH ('connector' = 'filesystem', 'path' = '/output/sales', 'format' = 'csv', 'auto-compaction' = 'true');

INSERT INTO sales
SELECT shop, COUNT(*), MIN(id), MAX(id), SUM(CAST(cents AS BIGINT)), window_end
FROM TUMBLE(TABLE orders, DESCRIPTOR(sold_at), INTERVAL '5' SECOND)
GROUP BY window_start, window_end, shop;
