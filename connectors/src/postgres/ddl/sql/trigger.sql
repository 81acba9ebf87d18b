-- The event trigger. It runs with its owner's rights, but evaluates nothing that a user has written,
-- and no error leaves it.
--
-- Its calls for one statement pass hints to each other in settings, which any user can set. A hint
-- only says where to look: every definition comes from the catalog.

CREATE OR REPLACE FUNCTION opengg_ddl.log(entry jsonb, subject oid DEFAULT NULL) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    place tid;
BEGIN
    INSERT INTO opengg_ddl.changes VALUES (entry, subject::int8) RETURNING ctid INTO place;

    IF subject IS NULL THEN
        DELETE FROM opengg_ddl.changes WHERE ctid = place;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION opengg_ddl.take_hints(name text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    hints text := nullif(current_setting('opengg.' || name, true), '');
BEGIN
    PERFORM set_config('opengg.' || name, '', true);
    RETURN coalesce(hints, '[]');
END $$;

CREATE OR REPLACE FUNCTION opengg_ddl.add_hints(name text, hints jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    hints := opengg_ddl.take_hints(name) || coalesce(hints, '[]');
    PERFORM set_config('opengg.' || name, hints::text, true);
END $$;

-- The rows that CREATE TABLE AS wrote before the table was published. NULL if they are too many.
--
-- Planning a query runs the constant parts of its table's indexes, checks and statistics. So the table
-- must be this statement's own, and nothing may stand on it but its row type and its TOAST table.
CREATE OR REPLACE FUNCTION opengg_ddl.read_rows(subject oid) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    cells text := (
        SELECT string_agg(format('CASE WHEN num_nulls(%I) = 0 THEN format(''%%s'', %1$I) END', attname),
                          ', ' ORDER BY attnum)
        FROM pg_attribute WHERE attrelid = subject AND attnum > 0);
    bytes bigint;
    rows jsonb;
BEGIN
    IF pg_table_size(subject) > 1048576
       OR NOT EXISTS (SELECT FROM pg_event_trigger_ddl_commands() WHERE objid = subject)
       OR EXISTS (SELECT FROM pg_depend
                  WHERE refclassid = 'pg_class'::regclass AND refobjid = subject
                    AND classid NOT IN ('pg_type'::regclass, 'pg_publication_rel'::regclass)
                    AND NOT (classid = refclassid AND deptype = 'i')) THEN
        RETURN NULL;
    END IF;
    EXECUTE format('SELECT sum(octet_length(format(''%%s'', ROW(t.*)))) FROM ONLY %s AS t', subject::regclass)
    INTO bytes;

    IF bytes <= 4194304 THEN
        EXECUTE format('SELECT jsonb_agg(ARRAY[%s]::text[]) FROM ONLY %s', cells, subject::regclass) INTO rows;
    END IF;
    RETURN rows;
EXCEPTION WHEN OTHERS THEN
    RETURN NULL;
END $$;

-- Logs what has changed in a table, with `facts` of the statement. False if nothing has.
CREATE OR REPLACE FUNCTION opengg_ddl.follow_table(subject oid, tag text, facts jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    is_new boolean := NOT EXISTS (SELECT FROM opengg_ddl.parts WHERE relation = subject);
    change record;
    capture text;
    rows jsonb;
BEGIN
    IF is_new AND subject::regclass::text <> subject::text THEN
        IF NOT EXISTS (SELECT FROM pg_class WHERE oid = subject) THEN
            RAISE serialization_failure;
        ELSIF opengg_ddl.is_ordinary(subject) AND opengg_ddl.is_published(subject) THEN
            PERFORM opengg_ddl.take_stock(ARRAY[subject]);
            RETURN false;
        ELSIF NOT (opengg_ddl.is_ordinary(subject) AND opengg_ddl.is_wanted(subject))
              OR (SELECT relpersistence FROM pg_class WHERE oid = subject) = 'u' THEN
            DELETE FROM opengg_ddl.marks WHERE relation = subject;
            RETURN false;
        END IF;
    END IF;
    change := opengg_ddl.store_table(subject);

    IF change.after IS NULL THEN
        DELETE FROM opengg_ddl.marks WHERE relation = subject;
    ELSIF current_setting('opengg.own_statement', true) IS DISTINCT FROM 'on' THEN
        capture := opengg_ddl.keep_captured(subject, is_new);
    END IF;

    IF is_new AND opengg_ddl.is_published(subject) THEN
        capture := CASE WHEN pg_relation_size(subject) > 0 THEN 'resumed' END;

        IF capture = 'resumed' AND tag IN ('CREATE TABLE AS', 'SELECT INTO') THEN
            rows := opengg_ddl.read_rows(subject);
        END IF;
    END IF;

    IF change.before IS NOT DISTINCT FROM change.after AND capture IS NULL AND facts = '{}' THEN
        RETURN false;
    END IF;
    PERFORM opengg_ddl.log(jsonb_build_object('table', facts || jsonb_build_object(
        'oid', subject::int8, 'before', change.before, 'after', change.after,
        'capture', CASE WHEN rows IS NULL THEN capture END,
        'is_published', opengg_ddl.is_published(subject),
        'is_empty', coalesce(pg_relation_size(subject) = 0, true),
        'needs', opengg_ddl.needs_of('pg_class'::regclass, subject),
        'code', opengg_ddl.code_of('pg_class'::regclass, subject))), subject);

    IF rows IS NOT NULL THEN
        PERFORM opengg_ddl.log(jsonb_build_object('rows', jsonb_build_array(subject::int8, rows)));
    END IF;
    RETURN true;
END $$;

-- The same for a type, a sequence, a view or an unlogged table.
CREATE OR REPLACE FUNCTION opengg_ddl.follow_object(class_id oid, id oid) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    before jsonb;
    after jsonb;
    users oid[];
BEGIN
    SELECT (SELECT definition FROM opengg_ddl.objects WHERE object = id AND class = class_id LIMIT 1),
           opengg_ddl.read_object(class_id, id)
    INTO before, after;

    IF before IS NOT DISTINCT FROM after THEN
        RETURN false;
    END IF;
    DELETE FROM opengg_ddl.objects WHERE object = id AND class = class_id AND definition = before;
    INSERT INTO opengg_ddl.objects SELECT class_id, id, after WHERE after IS NOT NULL;

    -- Also through arrays, domains, ranges and composite types.
    users := ARRAY(
        WITH RECURSIVE standing (catalog, item) AS (
            SELECT class_id, id
            UNION
            SELECT CASE WHEN c.relkind = 'c' THEN refclassid ELSE classid END,
                   CASE WHEN c.relkind = 'c' THEN c.reltype ELSE objid END
            FROM standing JOIN pg_depend ON (refclassid, refobjid) = (catalog, item)
            LEFT JOIN pg_class c ON c.oid = objid AND classid = 'pg_class'::regclass
            WHERE catalog = 'pg_type'::regclass)
        SELECT item FROM standing WHERE catalog = 'pg_class'::regclass AND catalog <> class_id);

    PERFORM opengg_ddl.log(jsonb_build_object('object', jsonb_build_object(
        'before', before, 'after', after,
        'needs', CASE WHEN class_id = 'pg_type'::regclass THEN opengg_ddl.needs_of(class_id, id) ELSE '[]' END,
        'code', CASE WHEN class_id = 'pg_type'::regclass THEN opengg_ddl.code_of(class_id, id) ELSE '[]' END,
        'used_by', (SELECT coalesce(jsonb_agg(jsonb_build_array(definition -> 'name') || (definition -> 'ancestors')), '[]')
                    FROM opengg_ddl.parts WHERE relation = ANY (users) AND part = 'table'))));

    -- A label that is renamed changes the rows, for a target that holds it as text.
    IF EXISTS (SELECT FROM jsonb_array_elements(before -> 'labels') AS label
               WHERE NOT after -> 'labels' @> jsonb_build_array(label)) THEN
        PERFORM opengg_ddl.follow_table(relation, '', '{"relabelled": true}')
        FROM opengg_ddl.parts WHERE relation = ANY (users) AND part = 'table';
    END IF;
    RETURN true;
END $$;

-- Follows a table, then those below it: all of them if it has changed, and else those that it has
-- gained or lost.
CREATE OR REPLACE FUNCTION opengg_ddl.follow_family(subject oid, tag text, rewrites jsonb, facts jsonb)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    rewrite jsonb := (SELECT jsonb_agg(hint -> 1) FROM jsonb_array_elements(rewrites) AS hint
                      WHERE hint ->> 0 = subject::text);
    has_changed boolean := opengg_ddl.follow_table(
        subject, tag, CASE WHEN rewrite IS NULL THEN '{}' ELSE facts || jsonb_build_object('rewrites', rewrite) END);
    child oid;
BEGIN
    FOR child IN
        SELECT id FROM (SELECT inhrelid FROM pg_inherits WHERE inhparent = subject
                        UNION ALL
                        SELECT relation FROM opengg_ddl.parts WHERE link = 'child of ' || subject) AS known (id)
        GROUP BY id HAVING has_changed OR rewrites <> '[]' OR count(*) = 1
        ORDER BY id
    LOOP
        has_changed := opengg_ddl.follow_family(child, tag, rewrites, facts) OR has_changed;
    END LOOP;
    RETURN has_changed;
END $$;

-- The tables and objects whose definitions may differ when this object's does.
CREATE OR REPLACE FUNCTION opengg_ddl.touched_by(class oid, object oid) RETURNS TABLE (is_table boolean, class_id oid, id oid)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    relations CONSTANT oid := 'pg_class'::regclass;
    types CONSTANT oid := 'pg_type'::regclass;
    kind "char" := (SELECT relkind FROM pg_class WHERE oid = object AND class = relations);
BEGIN
    IF kind IN ('r', 'p') THEN
        RETURN QUERY VALUES (true, class, object), (false, class, object)
            UNION ALL
            SELECT false, class, objid FROM pg_depend
            WHERE refclassid = class AND refobjid = object AND classid = class AND refobjsubid > 0
              AND deptype = 'a' AND EXISTS (SELECT FROM pg_sequence WHERE seqrelid = objid OFFSET 0);
    ELSIF kind IN ('i', 'I') THEN
        -- An index that is attached can make those above it valid.
        RETURN QUERY SELECT true, class, indrelid FROM pg_index WHERE indexrelid = object
            UNION
            SELECT true, class, (SELECT indrelid FROM pg_index WHERE indexrelid = above)
            FROM pg_partition_ancestors(object) AS above WHERE kind = 'I';
    ELSIF kind = 'c' THEN
        RETURN QUERY SELECT false, types, reltype FROM pg_class WHERE oid = object
            UNION ALL
            SELECT true, class, objid FROM pg_depend
            WHERE refclassid = types AND refobjid = (SELECT reltype FROM pg_class WHERE oid = object)
              AND classid = class AND objsubid = 0 AND deptype = 'n';
    ELSIF kind IS NOT NULL THEN
        RETURN QUERY SELECT false, class, object
            UNION ALL
            SELECT true, class, refobjid FROM pg_depend
            WHERE classid = class AND objid = object AND refclassid = class AND kind = 'S';
    ELSIF class IN (relations, types) THEN
        RETURN QUERY SELECT class = relations, class, object;
    ELSIF class = 'pg_constraint'::regclass THEN
        RETURN QUERY SELECT conrelid <> 0, CASE conrelid WHEN 0 THEN types ELSE relations END, greatest(conrelid, contypid)
            FROM pg_constraint WHERE oid = object;
    ELSIF class = 'pg_publication_rel'::regclass THEN
        RETURN QUERY SELECT true, relations, prrelid FROM pg_publication_rel WHERE oid = object;
    ELSIF class = 'pg_namespace'::regclass THEN
        RETURN QUERY SELECT inside.* FROM pg_depend, opengg_ddl.touched_by(classid, objid) AS inside
            WHERE refclassid = class AND refobjid = object AND classid IN (relations, types);
    END IF;
END $$;

-- What has been dropped, as hints: the table or object to look at, and what to report.
CREATE OR REPLACE FUNCTION opengg_ddl.note_drops() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM opengg_ddl.add_hints('touched', jsonb_agg(DISTINCT jsonb_build_array(is_table, class::int8, id::int8)))
    FROM pg_event_trigger_dropped_objects() AS gone, LATERAL (
        SELECT true, classid, objid WHERE object_type IN ('table', 'table column')
        UNION ALL
        SELECT false, classid, objid WHERE object_type IN ('table', 'type', 'sequence', 'view', 'materialized view')
        UNION ALL
        SELECT true, 'pg_class'::regclass, to_regclass(format('%I.%I', address_names[1], address_names[2]))
        WHERE object_type IN ('table constraint', 'default value', 'publication relation')
        UNION ALL
        SELECT true, 'pg_class'::regclass, relation FROM opengg_ddl.parts
        WHERE object_type = 'index' AND NOT is_temporary
          AND link = format('index %s %s', (SELECT oid FROM pg_namespace WHERE nspname = schema_name), object_name)
    ) AS touched (is_table, class, id)
    WHERE NOT is_temporary AND id IS NOT NULL;

    PERFORM opengg_ddl.add_hints('unfollowed', jsonb_agg(jsonb_build_array('DROP', object_type, schema_name, object_identity)))
    FROM pg_event_trigger_dropped_objects()
    WHERE original AND NOT is_temporary
      AND object_type !~ '^(table|index|type|sequence|view|materialized view|default value|schema|publication|domain|composite)';
END $$;

CREATE OR REPLACE FUNCTION opengg_ddl.follow_statement(tag text, stack text, touched jsonb)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    rewrites jsonb := opengg_ddl.take_hints('rewritten');
    unfollowed jsonb := opengg_ddl.take_hints('unfollowed');
    statement text := concat(current_query(), stack);
    is_nested boolean := strpos(stack, E'\n') > 0;
    facts jsonb := jsonb_build_object('may_have_using', is_nested OR statement ~* '\musing\M');
    is_own boolean := current_setting('opengg.own_statement', true) IS NOT DISTINCT FROM 'on';
    sets_identity boolean := tag = 'ALTER TABLE' AND statement ~* 'replica\s+identity';
    has_changed boolean := false;
    subject record;
BEGIN
    -- A statement inside another, as from someone else's event trigger, leaves the outer one its rewrites.
    PERFORM opengg_ddl.add_hints('rewritten', jsonb_agg(hint))
    FROM jsonb_array_elements(rewrites) AS hint WHERE (hint ->> 2)::int < length(stack);

    FOR subject IN
        SELECT (hint ->> 0)::boolean AS is_table, (hint ->> 1)::oid AS class, (hint ->> 2)::oid AS id
        FROM jsonb_array_elements(touched) AS hint GROUP BY 1, 2, 3 ORDER BY 1, 3
    LOOP
        IF NOT subject.is_table THEN
            has_changed := opengg_ddl.follow_object(subject.class, subject.id) OR has_changed;
            CONTINUE;
        END IF;
        IF sets_identity AND NOT is_own THEN
            DELETE FROM opengg_ddl.marks WHERE relation = subject.id AND mark = 'raised';
        END IF;
        has_changed := opengg_ddl.follow_family(subject.id, tag, rewrites, facts) OR has_changed;
    END LOOP;

    -- Extract leaves out those that it does not select.
    SELECT unfollowed || coalesce(jsonb_agg(DISTINCT jsonb_build_array(
               split_part(command_tag, ' ', 1), object_type, schema_name, object_identity)), '[]')
    INTO unfollowed
    FROM pg_event_trigger_ddl_commands()
    WHERE NOT in_extension AND NOT is_own AND schema_name IS DISTINCT FROM 'pg_temp'
      AND object_type !~* '^(schema|publication)' AND command_tag !~ '^(REINDEX|REFRESH)'
      AND (command_tag = 'COMMENT' OR object_type ~ 'view' OR NOT (has_changed OR sets_identity)
           OR object_type !~ '^(table|index|type|sequence|domain|composite)'
           OR (command_tag <> 'ALTER TABLE' AND object_type = 'table'
               AND (SELECT relpersistence FROM pg_class WHERE oid = objid) = 'u'))
      AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = objid AND attname = 'opengg_format' OFFSET 0);

    IF has_changed OR unfollowed <> '[]' THEN
        PERFORM opengg_ddl.log(jsonb_build_object('end', unfollowed));
    END IF;
END $$;

-- Leaves a statement's tables to Extract. Their rows may no longer fit, so their reload begins here.
CREATE OR REPLACE FUNCTION opengg_ddl.give_up(touched jsonb, cause text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    subject oid;
    stored jsonb;
BEGIN
    PERFORM set_config('opengg.' || name, '', true) FROM unnest('{touched,rewritten,unfollowed}'::text[]) AS name;
    PERFORM opengg_ddl.log(jsonb_build_object('failed', cause));

    FOR subject IN SELECT DISTINCT hint ->> 2 FROM jsonb_array_elements(touched) AS hint WHERE hint -> 0 = 'true' LOOP
        INSERT INTO opengg_ddl.marks VALUES (subject, 'pending');
        stored := opengg_ddl.whole(ARRAY(SELECT p FROM opengg_ddl.parts p WHERE relation = subject));

        CONTINUE WHEN stored IS NULL;
        PERFORM opengg_ddl.log(jsonb_build_object('table', jsonb_build_object(
            'oid', subject::int8, 'before', stored, 'after', stored, 'capture', 'resumed',
            'is_published', opengg_ddl.is_published(subject), 'is_empty', false, 'needs', '[]'::jsonb)));
    END LOOP;
    PERFORM opengg_ddl.log('{"end": []}');
END $$;

-- With the caller's rights and settings, which the function below does not see.
CREATE OR REPLACE FUNCTION opengg_ddl.note_caller() RETURNS event_trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_catalog.set_config('opengg.caller', pg_catalog.jsonb_build_array(
        current_user, pg_catalog.current_schemas(false))::pg_catalog.text, true);
END $$;

CREATE OR REPLACE FUNCTION opengg_ddl.on_ddl() RETURNS event_trigger LANGUAGE plpgsql SECURITY DEFINER AS $$
DECLARE
    stack text;
    touched jsonb := '[]';
BEGIN
    GET DIAGNOSTICS stack = PG_CONTEXT;

    BEGIN
        IF TG_EVENT = 'ddl_command_start' THEN
            IF stack !~ 'opengg_ddl\.run' THEN
                PERFORM opengg_ddl.make_way(stack);
            END IF;
        ELSIF TG_EVENT = 'table_rewrite' THEN
            PERFORM opengg_ddl.add_hints('rewritten', jsonb_build_array(jsonb_build_array(
                pg_event_trigger_table_rewrite_oid()::int8, pg_event_trigger_table_rewrite_reason(), length(stack))));
        ELSIF TG_TAG = 'ALTER PUBLICATION' AND current_setting('opengg.own_statement', true) = 'on' THEN
            NULL;
        ELSIF TG_EVENT = 'sql_drop' THEN
            PERFORM opengg_ddl.note_drops();
        ELSE
            touched := (
                SELECT coalesce(jsonb_agg(jsonb_build_array(is_table, class_id::int8, id::int8)), '[]')
                FROM pg_event_trigger_ddl_commands(), opengg_ddl.touched_by(classid, objid)
                WHERE NOT in_extension AND schema_name IS DISTINCT FROM 'pg_temp');
            touched := touched || opengg_ddl.take_hints('touched');

            PERFORM opengg_ddl.follow_statement(TG_TAG, stack, touched);
        END IF;
    EXCEPTION WHEN OTHERS OR assert_failure THEN
        BEGIN
            PERFORM opengg_ddl.give_up(touched, format('%s: %s', TG_TAG, SQLERRM));
        EXCEPTION WHEN OTHERS THEN
            RAISE LOG 'OpenGG could not note %: %', TG_TAG, SQLERRM;
        END;
    END;
END $$;

-- For Extract: does what the trigger could not, for one table. Its rows count as rewritten.
CREATE OR REPLACE FUNCTION opengg_ddl.settle(subject oid) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF opengg_ddl.follow_family(subject, '', '[[0, 0]]', '{}') THEN
        PERFORM opengg_ddl.log('{"end": []}');
    END IF;
END $$;
