-- Reading definitions. Each function looks only at the objects that it is given.

CREATE OR REPLACE FUNCTION opengg_ddl.name_of(schema oid, name name) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN jsonb_build_object('schema', (SELECT nspname FROM pg_namespace WHERE oid = schema), 'table', name);
END $$;

-- NULL for what is gone, temporary, an extension's, or of a kind that is not followed.
CREATE OR REPLACE FUNCTION opengg_ddl.read_object(class oid, object oid) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF object < 16384 OR EXISTS (
        SELECT FROM pg_depend WHERE classid = class AND objid = object AND deptype IN ('e', 'i')
    ) THEN
        RETURN NULL;

    ELSIF class = 'pg_extension'::regclass THEN
        RETURN (SELECT jsonb_build_object('name', opengg_ddl.name_of(extnamespace, extname), 'kind', 'extension')
                FROM pg_extension WHERE oid = object);

    ELSIF class = 'pg_class'::regclass THEN
        RETURN (
            SELECT jsonb_build_object(
                'name', opengg_ddl.name_of(relnamespace, relname),
                'owner', pg_get_userbyid(relowner),
                'kind', CASE relkind WHEN 'S' THEN 'sequence' WHEN 'v' THEN 'view'
                                     WHEN 'm' THEN 'materialized view' ELSE 'unlogged table' END,
                'options', (
                    SELECT ARRAY['AS ' || seqtypid::regtype, 'INCREMENT BY ' || seqincrement,
                                 'MINVALUE ' || seqmin, 'MAXVALUE ' || seqmax, 'START WITH ' || seqstart,
                                 'CACHE ' || seqcache, CASE WHEN seqcycle THEN 'CYCLE' ELSE 'NO CYCLE' END]
                    FROM pg_sequence WHERE seqrelid = object),
                'is_owned', EXISTS (
                    SELECT FROM pg_depend WHERE classid = class AND objid = object AND deptype = 'a'))
            FROM pg_class
            WHERE oid = object AND relkind::text || relpersistence::text IN ('Sp', 'Su', 'vp', 'mp', 'ru'));

    ELSIF class = 'pg_type'::regclass THEN
        RETURN (
            SELECT jsonb_build_object('name', opengg_ddl.name_of(typnamespace, typname),
                                      'owner', pg_get_userbyid(typowner))
                || CASE typtype
                WHEN 'e' THEN jsonb_build_object('kind', 'enum', 'labels', (
                    SELECT coalesce(jsonb_agg(jsonb_build_object('id', oid::int8, 'name', enumlabel)
                                              ORDER BY enumsortorder), '[]')
                    FROM pg_enum WHERE enumtypid = object))
                WHEN 'c' THEN jsonb_build_object('kind', 'composite', 'fields', (
                    SELECT coalesce(jsonb_agg(jsonb_build_object(
                        'id', attnum, 'name', attname, 'sql', format_type(atttypid, atttypmod)) ORDER BY attnum), '[]')
                    FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped))
                ELSE jsonb_build_object(
                    'kind', 'domain',
                    'base', format_type(typbasetype, typtypmod),
                    'not_null', typnotnull,
                    'default', pg_get_expr(typdefaultbin, 0),
                    'checks', (
                        SELECT coalesce(jsonb_agg(jsonb_build_object(
                            'id', oid::int8, 'name', conname, 'sql', pg_get_constraintdef(oid)) ORDER BY oid), '[]')
                        FROM pg_constraint
                        WHERE contypid = object AND contype = 'c' AND NOT EXISTS (
                            SELECT FROM regexp_matches(conbin::text, ':(?:op)?funcid (\d+)', 'g') AS called (id)
                            WHERE (SELECT provolatile FROM pg_proc WHERE oid = id[1]::oid) = 'v')))
                END
            FROM pg_type
            WHERE oid = object AND typtype IN ('e', 'c', 'd') AND typnamespace <> pg_my_temp_schema());
    END IF;
    RETURN NULL;
END $$;

-- The types, sequences and extensions that an object stands on, each after those that it needs itself.
CREATE OR REPLACE FUNCTION opengg_ddl.needs_of(class oid, object oid) RETURNS jsonb LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        WITH RECURSIVE needed (class_id, id, depth) AS (
            (SELECT class, object, 0
             UNION
             SELECT class, indexrelid, 0 FROM pg_index WHERE indrelid = object AND class = 'pg_class'::regclass
             UNION
             SELECT classid, objid, CASE deptype WHEN 'a' THEN 1 ELSE 0 END FROM pg_depend
             WHERE refclassid = class AND refobjid = object AND deptype IN ('a', 'i')
               AND classid IN ('pg_attrdef'::regclass, 'pg_constraint'::regclass, 'pg_class'::regclass)
               AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = objid OFFSET 0))
            UNION
            SELECT next.*, depth + 1 FROM needed, LATERAL (
                SELECT refclassid, refobjid FROM pg_depend
                WHERE classid = class_id AND objid = id AND refobjid >= 16384
                  AND refclassid <> 'pg_namespace'::regclass
                  AND (refclassid <> 'pg_class'::regclass
                       OR EXISTS (SELECT FROM pg_sequence WHERE seqrelid = refobjid OFFSET 0))
                UNION ALL
                SELECT 'pg_class'::regclass, typrelid FROM pg_type
                WHERE class_id = 'pg_type'::regclass AND oid = id
                  AND (SELECT relkind FROM pg_class WHERE oid = typrelid) = 'c'
            ) AS next
            WHERE depth < 16
        )
        SELECT coalesce(jsonb_agg(definition ORDER BY id), '[]')
        FROM (SELECT DISTINCT class_id, id FROM needed WHERE id <> object) AS each,
             opengg_ddl.read_object(class_id, id) AS definition
        WHERE definition IS NOT NULL);
END $$;

-- A table's parts as one definition. NULL if there are none.
CREATE OR REPLACE FUNCTION opengg_ddl.whole(parts opengg_ddl.parts[]) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN (SELECT definition FROM unnest(parts) WHERE part = 'table') || jsonb_build_object('parts', (
        SELECT coalesce(jsonb_agg(definition ORDER BY definition -> 'id'), '[]')
        FROM unnest(parts) WHERE part <> 'table'));
END $$;

-- Stores a table's definition as it is now. Both are read at one moment, so whatever differs is this
-- transaction's doing.
CREATE OR REPLACE FUNCTION opengg_ddl.store_table(subject oid, OUT before jsonb, OUT after jsonb) LANGUAGE plpgsql AS $$
DECLARE
    stored opengg_ddl.parts[];
    present opengg_ddl.parts[];
BEGIN
    SELECT ARRAY(SELECT p FROM opengg_ddl.parts p WHERE relation = subject),
           ARRAY(SELECT (subject, p.*, NULL)::opengg_ddl.parts FROM opengg_ddl.read_parts(subject) AS p)
    INTO stored, present;
    before := opengg_ddl.whole(stored);
    after := opengg_ddl.whole(present);

    -- Under REPEATABLE READ, queries can show a catalog that is older than the statement's own.
    IF subject::regclass::text <> subject::text
       AND (SELECT relnatts FROM pg_class WHERE oid = subject)
           IS DISTINCT FROM (SELECT count(*) FROM pg_attribute WHERE attrelid = subject AND attnum > 0) THEN
        RAISE serialization_failure;
    END IF;

    IF before IS DISTINCT FROM after THEN
        DELETE FROM opengg_ddl.parts p WHERE relation = subject AND p = ANY (stored) AND p <> ALL (present);
        INSERT INTO opengg_ddl.parts SELECT * FROM unnest(present) AS p WHERE p <> ALL (stored);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION opengg_ddl.is_published(subject oid) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM pg_publication_rel
                   WHERE prrelid = subject AND prpubid = (SELECT oid FROM pg_publication WHERE pubname = 'opengg'));
END $$;

-- Whether a table is the application's: not temporary, the server's or OpenGG's.
CREATE OR REPLACE FUNCTION opengg_ddl.is_ordinary(subject oid) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM pg_class
                   WHERE oid = subject AND oid >= 16384 AND relkind IN ('r', 'p') AND relpersistence <> 't')
       AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = subject AND attname = 'opengg_format');
END $$;

-- Whether an Extract that follows DDL selects a table, by its own name or an ancestor's.
CREATE OR REPLACE FUNCTION opengg_ddl.is_wanted(subject oid) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM (SELECT subject UNION SELECT pg_partition_ancestors(subject)) AS family (id),
             LATERAL (SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
                      WHERE c.oid = id OFFSET 0) AS named,
             opengg_ddl.patterns
        WHERE nspname LIKE schema_like AND relname LIKE table_like
        GROUP BY registration
        HAVING bool_or(NOT excludes AND NOT has_wildcard) OR NOT bool_or(excludes));
END $$;
