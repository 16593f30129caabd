-- Ten million orders, generated on the fly, ranked for each minute of event time.
CREATE TABLE orders (
  id       BIGINT,
  shop     INT,
  cents    INT,
  city     AS ARRAY['Lisbon', 'Nairobi', 'Osaka', 'Quito', 'Tallinn'][shop],
  sold_at  AS TIMESTAMPADD(SECOND, CAST((id - 1) / 50000 AS INT), TIMESTAMP '2026-03-01 09:00:00'),
  WATERMARK FOR sold_at AS sold_at - INTERVAL '5' SECOND
) WITH (
  'connector' = 'datagen',
  'rows-per-second' = '1000000000',
  'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '10000000',
  'fields.shop.min' = '1', 'fields.shop.max' = '5',
  'fields.cents.min' = '100', 'fields.cents.max' = '20000'
);

CREATE VIEW sales_per_minute AS
SELECT window_start, window_end, city, COUNT(*) AS orders, SUM(CAST(cents AS BIGINT)) * 0.01 AS revenue
FROM TUMBLE(TABLE orders, DESCRIPTOR(sold_at), INTERVAL '1' MINUTE)
GROUP BY window_start, window_end, city;

-- The three best cities of each minute.
SELECT DATE_FORMAT(window_start, 'HH:mm') AS `minute`, place, city, orders, revenue
FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY revenue DESC) AS place
  FROM sales_per_minute
)
WHERE place <= 3;
