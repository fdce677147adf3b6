-- Each write is one function, and so one transaction and one round trip. Arguments begin with an underscore.

-- An empty job is no job.
CREATE FUNCTION {schema}.enqueue(_job bytea, _weight bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF _job <> '' THEN
        INSERT INTO {schema}.jobs (job, weight) VALUES (_job, greatest(1, _weight));
        NOTIFY {schema};
    END IF;
END $$;

CREATE FUNCTION {schema}.finish_job(_ticket bigint, _jobs bytea[], _weights bigint[], _names text[], _amounts bigint[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM {schema}.jobs WHERE ticket = _ticket;
    IF FOUND THEN
        PERFORM {schema}.enqueue(job, weight) FROM unnest(_jobs, _weights) AS next (job, weight);
    END IF;
    INSERT INTO {schema}.counts SELECT * FROM unnest(_names, _amounts) ORDER BY 1
    ON CONFLICT (name) DO UPDATE SET amount = counts.amount + excluded.amount;
END $$;

CREATE FUNCTION {schema}.lock_author(_author bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO {schema}.authors (author) VALUES (_author) ON CONFLICT DO NOTHING;
    PERFORM FROM {schema}.authors WHERE author = _author FOR UPDATE;
END $$;

CREATE FUNCTION {schema}.publish(_id bigint, _author bigint, _body bytea, _job bytea, _listed boolean)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO {schema}.authors AS known (author, latest, version)
    VALUES (_author, _id, CASE WHEN _listed THEN 1 END)
    ON CONFLICT (author) DO UPDATE
    SET latest = greatest(known.latest, _id), version = coalesce(known.version + 1, excluded.version);
    INSERT INTO {schema}.posts VALUES (_id, _author, _body);
    IF _job <> '' THEN
        PERFORM {schema}.enqueue(_job, sum(size)::bigint) FROM {schema}.groups WHERE author = _author;
    END IF;
END $$;

CREATE FUNCTION {schema}.delete_post(_id bigint, _author bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM {schema}.authors WHERE author = _author FOR UPDATE;
    DELETE FROM {schema}.posts WHERE id = _id AND author = _author;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    UPDATE {schema}.authors SET latest = (SELECT max(id) FROM {schema}.posts WHERE author = _author)
    WHERE author = _author;
    RETURN true;
END $$;

CREATE FUNCTION {schema}.change_relation(_reader bigint, _author bigint, _bit bigint, _on boolean, _job bytea)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF _on THEN
        INSERT INTO {schema}.relations AS known VALUES (_reader, _author, _bit)
        ON CONFLICT (reader, author) DO UPDATE SET bits = known.bits | _bit WHERE known.bits & _bit = 0;
    ELSE
        UPDATE {schema}.relations SET bits = bits - _bit WHERE reader = _reader AND author = _author AND bits & _bit > 0;
    END IF;
    IF FOUND THEN
        DELETE FROM {schema}.relations WHERE reader = _reader AND author = _author AND bits = 0;
        PERFORM {schema}.enqueue(_job, 1);
    END IF;
END $$;

CREATE FUNCTION {schema}.resize_group(_author bigint, _group bigint, _by bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO {schema}.groups AS known VALUES (_author, _group, _by)
    ON CONFLICT (author, grp) DO UPDATE SET size = known.size + _by;
END $$;

CREATE FUNCTION {schema}.add_follower(_author bigint, _follower bigint, _group bigint, _capacity bigint)
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM {schema}.lock_author(_author);
    IF EXISTS (SELECT FROM {schema}.followers WHERE author = _author AND follower = _follower) THEN
        RETURN true;
    END IF;
    IF (SELECT size FROM {schema}.groups WHERE author = _author AND grp = _group) >= _capacity THEN
        RETURN false;
    END IF;
    UPDATE {schema}.authors SET current_group = _group
    WHERE author = _author AND _capacity IS NOT NULL AND current_group <> _group;
    INSERT INTO {schema}.followers VALUES (_author, _group, _follower);
    PERFORM {schema}.resize_group(_author, _group, 1);
    RETURN true;
END $$;

CREATE FUNCTION {schema}.remove_follower(_author bigint, _follower bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    _group bigint;
BEGIN
    PERFORM {schema}.lock_author(_author);
    DELETE FROM {schema}.followers WHERE author = _author AND follower = _follower RETURNING grp INTO _group;
    IF FOUND THEN
        PERFORM {schema}.resize_group(_author, _group, -1);
    END IF;
END $$;

CREATE FUNCTION {schema}.move_followers(
    _author bigint, _followers bigint[], _source bigint, _target bigint, _capacity bigint, _job bytea)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    _moved bigint;
BEGIN
    PERFORM {schema}.lock_author(_author);
    UPDATE {schema}.followers SET grp = _target WHERE author = _author AND follower IN (
        SELECT follower FROM {schema}.followers WHERE author = _author AND grp = _source AND follower = ANY (_followers)
        ORDER BY follower
        LIMIT (SELECT greatest(0, _capacity - size) FROM {schema}.groups WHERE author = _author AND grp = _target));
    GET DIAGNOSTICS _moved = ROW_COUNT;
    PERFORM {schema}.resize_group(_author, _source, -_moved), {schema}.resize_group(_author, _target, _moved);
    PERFORM {schema}.enqueue(_job, cardinality(_followers));
END $$;

-- The caller has locked these inboxes. One that ends up over `_most` keeps its newest, and the next is its floor.
CREATE FUNCTION {schema}.merge(_readers bigint[], _ids bigint[], _authors bigint[], _most bigint, _kept bigint)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    _full bigint[];
    _reader bigint;
    _floor bigint;
BEGIN
    WITH added AS (
        INSERT INTO {schema}.entries
        SELECT reader, id, author FROM {schema}.inboxes, unnest(_ids, _authors) AS entry (id, author)
        WHERE reader = ANY (_readers) AND id > floor
        ON CONFLICT DO NOTHING RETURNING reader
    ), grown AS (
        UPDATE {schema}.inboxes SET size = size + more
        FROM (SELECT reader AS grower, count(*) AS more FROM added GROUP BY reader) AS growth
        WHERE reader = grower RETURNING reader, size
    )
    SELECT array_agg(reader) INTO _full FROM grown WHERE size > _most;
    FOREACH _reader IN ARRAY coalesce(_full, '{}') LOOP
        SELECT id INTO _floor FROM {schema}.entries WHERE reader = _reader ORDER BY id DESC OFFSET _kept LIMIT 1;
        DELETE FROM {schema}.entries WHERE reader = _reader AND id <= _floor;
        UPDATE {schema}.inboxes SET floor = _floor, size = _kept WHERE reader = _reader;
    END LOOP;
END $$;

CREATE FUNCTION {schema}.add_to_inboxes(
    _readers bigint[], _ids bigint[], _authors bigint[], _active_since bigint, _size bigint, _kept bigint)
RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    _active bigint[];
    _absent bigint[];
BEGIN
    -- Locked in one order, so that two fan-outs wait for each other and never deadlock.
    SELECT array_agg(reader) FILTER (WHERE last_read >= _active_since),
           array_agg(reader) FILTER (WHERE last_read < _active_since)
    INTO _active, _absent
    FROM (SELECT * FROM {schema}.inboxes WHERE reader = ANY (_readers) ORDER BY reader FOR NO KEY UPDATE) AS locked;
    IF _absent IS NOT NULL THEN
        DELETE FROM {schema}.inboxes WHERE reader = ANY (_absent);
        DELETE FROM {schema}.entries WHERE reader = ANY (_absent);
    END IF;
    PERFORM {schema}.merge(_active, _ids, _authors, _size, _kept);
    RETURN coalesce(cardinality(_active), 0);
END $$;

CREATE FUNCTION {schema}.begin_inbox(_reader bigint, _now bigint, _alive_since bigint, _token bigint)
RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    -- This locks the row even where it changes nothing.
    INSERT INTO {schema}.inboxes AS known VALUES (_reader, _now, 0, 0, _token)
    ON CONFLICT (reader) DO UPDATE SET last_read = _now, floor = 0, size = 0, token = _token
    WHERE known.last_read < _alive_since;
    IF FOUND THEN
        DELETE FROM {schema}.entries WHERE reader = _reader;
    END IF;
    RETURN (SELECT token FROM {schema}.inboxes WHERE reader = _reader);
END $$;

CREATE FUNCTION {schema}.complete_inbox(_reader bigint, _token bigint, _ids bigint[], _authors bigint[], _kept bigint)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE {schema}.inboxes SET token = 0 WHERE reader = _reader AND token = _token;
    IF FOUND THEN
        PERFORM {schema}.merge(ARRAY[_reader], _ids, _authors, _kept, _kept);
    END IF;
END $$;
