-- Run this in the database "shop" first. The server needs wal_level = logical, and the user REPLICATION.
CREATE TABLE scores (id bigserial PRIMARY KEY, player text NOT NULL, points int NOT NULL);
ALTER TABLE scores REPLICA IDENTITY FULL;
INSERT INTO scores (player, points) VALUES ('red', 30), ('green', 20), ('green', 15), ('blue', 10), ('gold', 5);

CREATE TABLE leaderboard (place bigint PRIMARY KEY, player text NOT NULL, points bigint NOT NULL);
