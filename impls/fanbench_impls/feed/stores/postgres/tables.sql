CREATE TABLE {schema}.posts (id bigint NOT NULL, author bigint NOT NULL, body bytea NOT NULL);
-- The row is also the lock for an author's posts and followers. Only a celebrity has a version.
CREATE TABLE {schema}.authors (
    author bigint NOT NULL, latest bigint, version bigint, current_group bigint NOT NULL DEFAULT 0);
-- Bit 1 is a follow, 2 a mute and 4 a block.
CREATE TABLE {schema}.relations (reader bigint NOT NULL, author bigint NOT NULL, bits bigint NOT NULL);
CREATE TABLE {schema}.followers (author bigint NOT NULL, grp bigint NOT NULL, follower bigint NOT NULL);
CREATE TABLE {schema}.groups (author bigint NOT NULL, grp bigint NOT NULL, size bigint NOT NULL);
-- The token is 0 once an inbox is whole. Each delivery changes the size, so the pages keep room for that.
CREATE TABLE {schema}.inboxes (
    reader bigint NOT NULL, last_read bigint NOT NULL, floor bigint NOT NULL, size bigint NOT NULL,
    token bigint NOT NULL) WITH (fillfactor = 50);
CREATE TABLE {schema}.entries (reader bigint NOT NULL, id bigint NOT NULL, author bigint NOT NULL);
CREATE UNLOGGED TABLE {schema}.pages (reader bigint PRIMARY KEY, page bytea NOT NULL);
CREATE TABLE {schema}.jobs (
    ticket bigserial PRIMARY KEY, job bytea NOT NULL, weight bigint NOT NULL,
    leased_until timestamptz NOT NULL DEFAULT '-infinity', takings int NOT NULL DEFAULT 0);
