-- What a write to the tables or types in `roots` can run, and a role that is no superuser has in hand.
-- It goes on from a WITH RECURSIVE that defines those, and gives one array.
reached (class, object, default_of) AS (
    (SELECT class, object, NULL::name FROM roots
     UNION
     SELECT part.* FROM roots, LATERAL (
         SELECT tableoid, oid, (SELECT attname FROM pg_attribute
                                WHERE attrelid = adrelid AND attnum = adnum AND attgenerated = '')
         FROM pg_attrdef WHERE adrelid = object
         UNION ALL SELECT tableoid, oid, NULL FROM pg_constraint WHERE conrelid = object AND contype = 'c'
         UNION ALL SELECT class, indexrelid, NULL FROM pg_index
                   WHERE indrelid = object AND (indexprs IS NOT NULL OR indpred IS NOT NULL)
         UNION ALL SELECT tableoid, oid, NULL FROM pg_statistic_ext WHERE stxrelid = object
         UNION ALL SELECT tableoid, oid, NULL FROM pg_trigger WHERE tgrelid = object AND tgenabled IN ('A', 'R')
         UNION ALL SELECT tableoid, oid, NULL FROM pg_rewrite WHERE ev_class = object AND ev_enabled IN ('A', 'R')
     ) AS part
     WHERE class = 'pg_class'::regclass)
    UNION
    SELECT next.*, default_of FROM reached, LATERAL (
        SELECT refclassid, refobjid FROM pg_depend
        WHERE classid = class AND objid = object AND refobjid >= 16384
          AND refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass, 'pg_type'::regclass)
        UNION ALL
        -- A domain's checks, and the casts that make a value of a type.
        SELECT classid, objid FROM pg_depend
        WHERE class = 'pg_type'::regclass AND refclassid = class AND refobjid = object
          AND (classid = 'pg_cast'::regclass OR (classid = 'pg_constraint'::regclass AND deptype = 'a'))
        UNION ALL
        SELECT 'pg_class'::regclass, typrelid FROM pg_type
        WHERE class = 'pg_type'::regclass AND oid = object AND typrelid <> 0
    ) AS next
), held (holder, name, shown, default_of) AS (
    SELECT found.*, default_of FROM reached, LATERAL (
        SELECT proowner, proname, 'function ' || oid::regprocedure FROM pg_proc
        WHERE class = 'pg_proc'::regclass AND oid = object
        UNION ALL
        SELECT oprowner, oprname, 'operator ' || oid::regoperator FROM pg_operator
        WHERE class = 'pg_operator'::regclass AND oid = object
        UNION ALL
        -- Some of the server's own functions run queries or write files, for whoever calls them.
        SELECT author, p.proname, 'a call of ' || p.oid::regprocedure
        FROM (SELECT coalesce((SELECT relowner FROM pg_class WHERE oid = conrelid),
                              (SELECT typowner FROM pg_type WHERE oid = contypid)), conbin
              FROM pg_constraint WHERE class = 'pg_constraint'::regclass AND oid = object
              UNION ALL
              SELECT (SELECT relowner FROM pg_class WHERE oid = adrelid), adbin
              FROM pg_attrdef WHERE class = 'pg_attrdef'::regclass AND oid = object
              UNION ALL
              SELECT typowner, typdefaultbin FROM pg_type WHERE class = 'pg_type'::regclass AND oid = object
             ) AS written (author, tree),
             regexp_matches(tree::text, ':(?:op)?funcid (\d+)', 'g') AS called (id),
             LATERAL (SELECT * FROM pg_proc WHERE oid = id[1]::oid OFFSET 0) AS p
        WHERE (SELECT lanname FROM pg_language WHERE oid = p.prolang) IN ('internal', 'c')
          AND (p.provolatile = 'v' OR p.proname ~ '_to_xml')
          AND p.proname !~ '^((next|curr|last)val|clock_timestamp|timeofday|gen_salt)$|^(random|gen_random_|uuid)'
    ) AS found
)
SELECT coalesce(jsonb_agg(DISTINCT jsonb_build_object(
           'role', pg_get_userbyid(holder), 'name', name, 'shown', shown, 'default_of', default_of)), '[]')
FROM held WHERE NOT (SELECT rolsuper FROM pg_roles WHERE oid = holder)
