-- Run this in the database "shop" first.
CREATE TABLE devices (device_id int PRIMARY KEY, name text NOT NULL, site text NOT NULL, in_service boolean NOT NULL);
INSERT INTO devices VALUES (1, 'press', 'north', true), (2, 'oven', 'north', true), (3, 'lathe', 'south', false);

CREATE TABLE alerts (
  minute_start timestamptz, device_id int, name text, site text, errors bigint, last_message text,
  PRIMARY KEY (minute_start, device_id)
);
