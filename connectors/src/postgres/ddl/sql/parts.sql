-- The definition of table $1 in parts: the table with its columns, each index and each constraint.
-- Text is printed under pinned settings, so every name in it has its schema.
WITH subject AS (
    SELECT c.*, n.nspname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.oid = $1 AND c.relkind IN ('r', 'p')
), expressions (class, object) AS (
    SELECT tableoid, oid FROM pg_attrdef WHERE adrelid = $1
    UNION ALL SELECT tableoid, oid FROM pg_constraint WHERE conrelid = $1
    UNION ALL SELECT 'pg_class'::regclass, indexrelid FROM pg_index WHERE indrelid = $1
), reach AS (
    -- The columns that each one uses, and the functions that it calls and no extension brings.
    SELECT e.object, found.*
    FROM expressions e, LATERAL (
        SELECT coalesce(jsonb_agg(DISTINCT d.refobjsubid)
                        FILTER (WHERE d.refobjid = $1 AND d.refobjsubid > 0), '[]') AS uses,
               coalesce(jsonb_agg(DISTINCT d.refobjid::regprocedure::text) FILTER (
                   WHERE d.refclassid = 'pg_proc'::regclass AND NOT EXISTS (
                       SELECT FROM pg_depend x
                       WHERE x.classid = d.refclassid AND x.objid = d.refobjid AND x.deptype = 'e'
                       OFFSET 0)), '[]') AS calls
        FROM pg_depend d WHERE d.classid = e.class AND d.objid = e.object
    ) AS found
), columns AS (
    SELECT a.attnum, jsonb_build_object(
        'number', a.attnum,
        'name', a.attname,
        'type_ref', jsonb_build_array(a.atttypid::int8, a.atttypmod),
        'type_sql', format_type(a.atttypid, a.atttypmod),
        'collation', CASE WHEN a.attcollation <> t.typcollation THEN (
            SELECT format('%s.%I', collnamespace::regnamespace, collname)
            FROM pg_collation WHERE oid = a.attcollation) END,
        'base', (
            WITH RECURSIVE chain (oid, kind, modifier, under, its_modifier) AS (
                SELECT t.oid, t.typtype, a.atttypmod, t.typbasetype, t.typtypmod
                UNION ALL
                SELECT b.oid, b.typtype, greatest(modifier, its_modifier), b.typbasetype, b.typtypmod
                FROM chain JOIN pg_type b ON b.oid = under
            )
            SELECT jsonb_build_object('oid', oid::int8, 'modifier', modifier, 'is_enum', kind = 'e',
                                      'exact_sql', format_type(oid, modifier))
            FROM chain WHERE kind <> 'd'),
        'nullable', NOT a.attnotnull OR EXISTS (
            SELECT FROM pg_constraint k
            WHERE k.conrelid = $1 AND k.contype = 'n' AND NOT k.convalidated AND k.conkey[1] = a.attnum),
        'generated', a.attgenerated::text,
        'identity', CASE WHEN subject.relispartition THEN '' ELSE a.attidentity::text END,
        'inherited', a.attinhcount > 0,
        'default', (
            SELECT jsonb_build_object('id', d.oid::int8, 'sql', pg_get_expr(d.adbin, d.adrelid),
                                      'uses', reach.uses, 'calls', reach.calls)
            FROM pg_attrdef d JOIN reach ON reach.object = d.oid
            WHERE d.adrelid = $1 AND d.adnum = a.attnum),
        'sequence', (
            SELECT jsonb_build_object(
                'name', jsonb_build_object('schema', subject.nspname, 'table', (
                    SELECT relname FROM pg_class WHERE oid = s.seqrelid)),
                'options', jsonb_build_array(
                    'INCREMENT BY ' || s.seqincrement, 'MINVALUE ' || s.seqmin, 'MAXVALUE ' || s.seqmax,
                    'START WITH ' || s.seqstart, 'CACHE ' || s.seqcache,
                    CASE WHEN s.seqcycle THEN 'CYCLE' ELSE 'NO CYCLE' END))
            FROM pg_depend d, LATERAL (SELECT * FROM pg_sequence WHERE seqrelid = d.objid OFFSET 0) AS s
            WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = $1 AND d.refobjsubid = a.attnum
              AND d.classid = d.refclassid AND d.deptype IN ('a', 'i')
            ORDER BY d.deptype DESC, d.objid DESC LIMIT 1),
        'fill', CASE WHEN a.atthasmissing THEN array_to_string(a.attmissingval, '') END) AS definition
    FROM subject, pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
    WHERE a.attrelid = $1 AND a.attnum > 0 AND NOT a.attisdropped
)
SELECT 'table' AS part,
       (SELECT 'child of ' || inhparent FROM pg_inherits WHERE inhrelid = $1 AND inhseqno = 1) AS link,
       jsonb_build_object(
           'name', jsonb_build_object('schema', nspname, 'table', relname),
           'ancestors', CASE WHEN NOT relispartition THEN '[]' ELSE (
               SELECT coalesce(jsonb_agg((
                   SELECT jsonb_build_object('schema', n.nspname, 'table', p.relname)
                   FROM pg_class p JOIN pg_namespace n ON n.oid = p.relnamespace WHERE p.oid = up.oid)
                   ORDER BY place), '[]')
               FROM pg_partition_ancestors($1) WITH ORDINALITY AS up (oid, place) WHERE up.oid <> $1) END,
           'inherits', (
               SELECT coalesce(jsonb_agg((
                   SELECT jsonb_build_object('schema', n.nspname, 'table', p.relname)
                   FROM pg_class p JOIN pg_namespace n ON n.oid = p.relnamespace WHERE p.oid = inhparent)
                   ORDER BY inhseqno), '[]')
               FROM pg_inherits WHERE inhrelid = $1 AND NOT relispartition),
           'parents', ARRAY(SELECT inhparent::int8 FROM pg_inherits WHERE inhrelid = $1 ORDER BY inhseqno),
           'bound', pg_get_expr(relpartbound, oid),
           'partition_key', CASE relkind WHEN 'p' THEN pg_get_partkeydef(oid) END,
           'owner', pg_get_userbyid(relowner),
           'unlogged', relpersistence = 'u',
           'row_security', relrowsecurity,
           'options', coalesce(reloptions, '{}'),
           'own_not_nulls', ARRAY(
               SELECT a.attnum FROM pg_attribute a
               WHERE a.attrelid = $1 AND a.attnum > 0 AND a.attnotnull AND subject.relkind = 'r' AND (
                   EXISTS (SELECT FROM pg_constraint k
                           WHERE k.conrelid = $1 AND k.contype = 'n' AND k.connoinherit AND k.conkey[1] = a.attnum)
                   OR (subject.relhassubclass AND EXISTS (
                           SELECT FROM pg_inherits JOIN pg_attribute heir ON heir.attrelid = inhrelid
                           WHERE inhparent = $1 AND heir.attname = a.attname AND NOT heir.attnotnull)))
               ORDER BY 1),
           'columns', (SELECT coalesce(jsonb_agg(definition ORDER BY attnum), '[]') FROM columns)
       ) AS definition
FROM subject

UNION ALL
SELECT 'index ' || i.indexrelid, format('index %s %s', c.relnamespace, c.relname), jsonb_build_object(
           'id', i.indexrelid::int8,
           'name', c.relname,
           'kind', CASE WHEN i.indisunique THEN 'unique index' ELSE 'index' END,
           'sql', substr(pg_get_indexdef(i.indexrelid), length(format('CREATE %sINDEX %I ON %s%I.%I ',
                      CASE WHEN i.indisunique THEN 'UNIQUE ' END, c.relname,
                      CASE c.relkind WHEN 'I' THEN 'ONLY ' END, subject.nspname, subject.relname)) + 1),
           'keys', (i.indkey::int2[])[0:i.indnkeyatts - 1],
           'uses', reach.uses,
           'calls', reach.calls,
           'is_plain', i.indpred IS NULL AND i.indexprs IS NULL
                       AND c.relam = (SELECT oid FROM pg_am WHERE amname = 'btree'),
           'inherited', c.relispartition)
FROM subject, pg_index i JOIN reach ON reach.object = i.indexrelid,
     LATERAL (SELECT * FROM pg_class WHERE oid = i.indexrelid OFFSET 0) AS c
WHERE i.indrelid = $1 AND i.indisvalid AND NOT EXISTS (
    SELECT FROM pg_constraint k WHERE k.conrelid = $1 AND k.conindid = i.indexrelid AND k.contype <> 'f')

UNION ALL
-- A key goes by its index, which may have been built first.
SELECT 'constraint ' || k.oid, NULL, jsonb_build_object(
           'id', CASE WHEN k.contype IN ('p', 'u') THEN k.conindid ELSE k.oid END::int8,
           'name', k.conname,
           'kind', CASE k.contype WHEN 'p' THEN 'primary key' WHEN 'u' THEN 'unique' WHEN 'f' THEN 'foreign key'
                                  WHEN 'c' THEN 'check' ELSE 'exclusion' END,
           'sql', regexp_replace(pg_get_constraintdef(k.oid), ' NOT VALID$', ''),
           'keys', coalesce(k.conkey, '{}'),
           'uses', reach.uses,
           'calls', reach.calls,
           'is_plain', k.contype IN ('p', 'u') AND NOT k.condeferrable
                       AND (to_jsonb(k) ->> 'conperiod') IS DISTINCT FROM 'true',
           'inherited', k.conparentid <> 0 OR k.coninhcount > 0,
           'not_valid', NOT k.convalidated,
           'deferral', k.condeferrable::int + k.condeferred::int,
           'is_volatile', k.conbin IS NOT NULL AND EXISTS (
               SELECT FROM regexp_matches(k.conbin::text, ':(?:op)?funcid (\d+)', 'g') AS called (id)
               WHERE (SELECT provolatile FROM pg_proc WHERE oid = id[1]::oid) = 'v'),
           'parent', (SELECT jsonb_build_object('schema', n.nspname, 'table', p.relname)
                      FROM pg_class p JOIN pg_namespace n ON n.oid = p.relnamespace WHERE p.oid = k.confrelid))
FROM subject, pg_constraint k JOIN reach ON reach.object = k.oid
WHERE k.conrelid = $1 AND CASE k.contype
    WHEN 'c' THEN true
    WHEN 'f' THEN k.conparentid = 0
    ELSE (SELECT indisvalid FROM pg_index WHERE indexrelid = k.conindid) END
