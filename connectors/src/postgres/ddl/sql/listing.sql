-- Keeping tables published, and their updates and deletes working.

CREATE OR REPLACE FUNCTION opengg_ddl.has_mark(subject oid, VARIADIC wanted text[]) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN EXISTS (SELECT FROM opengg_ddl.marks WHERE relation = subject AND mark = ANY (wanted));
END $$;

CREATE OR REPLACE FUNCTION opengg_ddl.set_mark(subject oid, wanted text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO opengg_ddl.marks SELECT subject, wanted WHERE NOT opengg_ddl.has_mark(subject, wanted);
END $$;

-- Runs a statement of our own, which the trigger is not to report.
CREATE OR REPLACE FUNCTION opengg_ddl.run(statement text, subject oid) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('opengg.own_statement', 'on', true);
    EXECUTE format(statement, subject::regclass);
    PERFORM set_config('opengg.own_statement', '', true);
END $$;

-- Gives a table that is or will be published a replica identity, and takes back a FULL one of ours
-- once it has a key. False if no identity would let its updates work.
CREATE OR REPLACE FUNCTION opengg_ddl.mend_identity(subject oid) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    identity "char" := (SELECT relreplident FROM pg_class WHERE oid = subject);
    has_primary_key boolean;
    has_identity_index boolean;
BEGIN
    SELECT coalesce(bool_or(indisprimary), false), coalesce(bool_or(indisreplident), false)
    INTO has_primary_key, has_identity_index
    FROM pg_index
    WHERE indrelid = subject AND indisvalid AND indimmediate AND NOT EXISTS (
        SELECT FROM pg_attribute WHERE attrelid = subject AND attnum = ANY (indkey) AND attgenerated <> '');

    IF (identity = 'd' AND has_primary_key) OR (identity = 'i' AND has_identity_index) THEN
        RETURN true;
    END IF;

    IF has_primary_key AND (identity <> 'f' OR (
        opengg_ddl.has_mark(subject, 'raised')
        AND (SELECT count(*) FROM pg_publication_rel WHERE prrelid = subject) <= 1)
    ) THEN
        DELETE FROM opengg_ddl.marks WHERE relation = subject AND mark = 'raised';
        PERFORM opengg_ddl.run('ALTER TABLE ONLY %s REPLICA IDENTITY DEFAULT', subject);
    ELSIF EXISTS (SELECT FROM pg_attribute WHERE attrelid = subject AND attgenerated = 'v' AND NOT attisdropped) THEN
        RETURN false;
    ELSIF identity <> 'f' THEN
        PERFORM opengg_ddl.set_mark(subject, 'raised');
        PERFORM opengg_ddl.run('ALTER TABLE ONLY %s REPLICA IDENTITY FULL', subject);
    END IF;
    RETURN true;
END $$;

CREATE OR REPLACE FUNCTION opengg_ddl.run_soon(statement text, subject oid) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM opengg_ddl.run(statement, subject);
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END $$;

-- For a table on which the application would otherwise fail, so this cannot be left for later.
--
-- Any open transaction that has created a table holds the publication, and may itself be waiting for
-- this one. Then the table's entry is removed as ALTER PUBLICATION would: it is one row and what that
-- depends on. Only an owner who may not write the catalog has to wait.
CREATE OR REPLACE FUNCTION opengg_ddl.unpublish(subject oid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    statement CONSTANT text := 'ALTER PUBLICATION opengg DROP TABLE ONLY %s';
BEGIN
    IF NOT has_table_privilege('pg_publication_rel', 'DELETE') THEN
        PERFORM opengg_ddl.run(statement, subject);

    ELSIF NOT opengg_ddl.run_soon(statement, subject) THEN
        -- This changes nothing, but locks the table and makes every session read its entries again.
        PERFORM opengg_ddl.run('ALTER TABLE ONLY %s RESET (opengg)', subject);

        WITH gone AS (
            DELETE FROM pg_publication_rel
            WHERE prrelid = subject AND prpubid = (SELECT oid FROM pg_publication WHERE pubname = 'opengg')
            RETURNING tableoid AS class, oid AS object)
        DELETE FROM pg_depend USING gone WHERE classid = class AND objid = object;
    END IF;
END $$;

-- Publishes a table that should be, and says what became of its capture:
--   resumed  it is captured, after a time in which it was not
--   barred   it is no longer captured, or never was, as that would make its updates fail
CREATE OR REPLACE FUNCTION opengg_ddl.keep_captured(subject oid, is_new boolean) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    was_published boolean := opengg_ddl.is_published(subject);
    was_barred boolean := opengg_ddl.has_mark(subject, 'barred');
    kind text := (SELECT relkind::text || relpersistence::text FROM pg_class WHERE oid = subject);
BEGIN
    IF kind = 'ru' THEN
        PERFORM opengg_ddl.set_mark(subject, 'barred');
        DELETE FROM opengg_ddl.marks WHERE relation = subject AND mark = 'pending';
        RETURN NULL;

    ELSIF kind = 'rp' AND NOT (was_published OR is_new OR opengg_ddl.has_mark(subject, 'pending', 'barred')) THEN
        PERFORM opengg_ddl.set_mark(subject, 'withdrawn');
        RETURN NULL;

    ELSIF kind = 'rp' AND NOT opengg_ddl.mend_identity(subject) THEN
        IF was_published THEN
            PERFORM opengg_ddl.unpublish(subject);
        END IF;
        PERFORM opengg_ddl.set_mark(subject, 'barred');
        DELETE FROM opengg_ddl.marks WHERE relation = subject AND mark = 'pending';
        RETURN CASE WHEN NOT was_barred THEN 'barred' END;

    ELSIF kind = 'rp' AND NOT was_published THEN
        -- A transaction that is already writing would be captured in part.
        EXECUTE format('LOCK TABLE ONLY %s IN SHARE MODE', subject::regclass);
        PERFORM opengg_ddl.run('ALTER PUBLICATION opengg ADD TABLE ONLY %s', subject);
        PERFORM opengg_ddl.set_mark(subject, 'listed');
    END IF;

    DELETE FROM opengg_ddl.marks WHERE relation = subject AND mark IN ('pending', 'barred', 'withdrawn');
    RETURN CASE WHEN FOUND THEN 'resumed' END;
EXCEPTION WHEN OTHERS THEN
    -- Most often another transaction has the publication locked.
    IF NOT opengg_ddl.is_published(subject) OR opengg_ddl.has_mark(subject, 'barred', 'withdrawn') THEN
        PERFORM opengg_ddl.set_mark(subject, 'pending');
    END IF;
    RETURN NULL;
END $$;

-- The tables that a statement may be about to change as no published one can be: by SET UNLOGGED, or
-- by SET EXPRESSION on a virtual column. Before it runs, only its text says what it will do.
CREATE OR REPLACE FUNCTION opengg_ddl.in_the_way(statement text) RETURNS SETOF oid LANGUAGE plpgsql AS $$
DECLARE
    -- Nobody can forge this, as long as the trigger that sets it has just run.
    caller jsonb := (SELECT current_setting('opengg.caller') FROM pg_event_trigger
                     WHERE evtname = 'opengg_ddl_caller' AND evtenabled = 'A');
    word CONSTANT text := '(?:(?:"[^"]+")+|(?:[a-z_]|[^\x01-\x7f])(?:[\w$]|[^\x01-\x7f])*)';
    comments_and_strings CONSTANT text := '--[^\n]*|/\*(?:[^*]|\*+[^*/])*\*+/|''[^'']*''';
BEGIN
    RETURN QUERY
    SELECT DISTINCT c.oid
    FROM unnest(ARRAY[statement, regexp_replace(statement, comments_and_strings, ' ', 'g')]) AS spelling,
         regexp_matches(spelling, format(
             '\malter\s+table\M\s*(?:if\s+exists\M\s*)?(?:only\M[\s(]*)?(%s(?:\s*\.\s*%1$s)*)([^;]*)', word), 'gi') AS found (text),
         parse_ident(text[1]) AS names,
         LATERAL (SELECT c.* FROM jsonb_array_elements_text(
                      CASE cardinality(names) WHEN 1 THEN caller -> 1 ELSE jsonb_build_array(names[cardinality(names) - 1]) END
                  ) WITH ORDINALITY AS path (schema, place)
                  JOIN pg_namespace n ON n.nspname = schema::name
                  JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = names[cardinality(names)]::name
                  ORDER BY place LIMIT 1) AS named,
         LATERAL (SELECT named.oid UNION SELECT relid FROM pg_partition_tree(named.oid) WHERE text[2] ~* 'expression') AS c (oid)
    WHERE (text[2] ~* '\mset\s+unlogged\M' OR (text[2] ~* '\mset\s+expression\M' AND EXISTS (
               SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 'v' AND NOT attisdropped)))
      AND pg_has_role(caller ->> 0, named.relowner, 'USAGE') AND opengg_ddl.is_published(c.oid);
END $$;

-- Takes those tables out of the publication. They come back after the statement, if they can.
CREATE OR REPLACE FUNCTION opengg_ddl.make_way(stack text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    -- The stack has the name of a function in SQL, but not its text.
    statement text := concat_ws(';', current_query(), stack, (
        SELECT string_agg(prosrc, ';') FROM regexp_matches(stack, '"([^"\n]+)"', 'g') AS quoted (name), pg_proc
        WHERE proname = name[1]::name AND prolang = (SELECT oid FROM pg_language WHERE lanname = 'sql')));
    subject oid;
BEGIN
    IF statement !~* 'unlogged|expression' THEN
        RETURN;
    END IF;

    FOR subject IN SELECT opengg_ddl.in_the_way(statement) ORDER BY 1 LOOP
        -- The statement's own lock, waited for as it would. A weaker one first could deadlock.
        EXECUTE format('LOCK TABLE ONLY %s IN ACCESS EXCLUSIVE MODE', subject::regclass);
        CONTINUE WHEN NOT opengg_ddl.is_published(subject);

        PERFORM opengg_ddl.unpublish(subject);
        PERFORM opengg_ddl.set_mark(subject, 'barred');
        PERFORM opengg_ddl.add_hints('lifted', jsonb_build_array(
            jsonb_build_array(true, 'pg_class'::regclass::oid::int8, subject::int8)));
    END LOOP;
    PERFORM opengg_ddl.add_hints('touched', opengg_ddl.take_hints('lifted'));
END $$;

-- Begins to keep the definitions of tables and objects that were there before anyone followed them.
CREATE OR REPLACE FUNCTION opengg_ddl.take_stock(subjects oid[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    subject oid;
BEGIN
    FOR subject IN
        SELECT id FROM unnest(subjects) AS id UNION SELECT pg_partition_ancestors(id) FROM unnest(subjects) AS id
    LOOP
        CONTINUE WHEN EXISTS (SELECT FROM opengg_ddl.parts WHERE relation = subject);
        INSERT INTO opengg_ddl.parts SELECT subject, * FROM opengg_ddl.read_parts(subject);

        IF NOT opengg_ddl.is_published(subject) AND (SELECT relkind FROM pg_class WHERE oid = subject) = 'r' THEN
            PERFORM opengg_ddl.set_mark(subject, 'withdrawn');
        END IF;
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION opengg_ddl.take_stock_of_all() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM opengg_ddl.take_stock(ARRAY(
        SELECT oid FROM (SELECT oid, relpersistence FROM pg_class c
                         WHERE relkind IN ('r', 'p') AND oid >= 16384
                         EXCEPT SELECT relation, 'p' FROM opengg_ddl.parts WHERE part = 'table') AS unknown
        WHERE relpersistence = 'p' AND opengg_ddl.is_ordinary(oid)
          AND (opengg_ddl.is_published(oid) OR opengg_ddl.is_wanted(oid))));

    INSERT INTO opengg_ddl.objects
    SELECT * FROM ((SELECT tableoid, oid FROM pg_class
                    WHERE (relkind IN ('S', 'v', 'm') OR relpersistence = 'u') AND oid >= 16384
                    UNION ALL
                    SELECT tableoid, oid FROM pg_type t
                    WHERE oid >= 16384 AND (typtype IN ('e', 'd') OR (
                        SELECT relkind FROM pg_class WHERE oid = t.typrelid) = 'c'))
                   EXCEPT SELECT class, object FROM opengg_ddl.objects) AS unknown (class, object),
                  opengg_ddl.read_object(class, object) AS definition
    WHERE definition IS NOT NULL;
END $$;
