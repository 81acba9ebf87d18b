DO $$
DECLARE
    each record;
BEGIN
    -- Text is printed as in OpenGG's own sessions, and no user's object is found by a bare name.
    FOR each IN SELECT unnest('{on_ddl(),settle(oid),take_stock_of_all()}'::text[]) AS name LOOP
        EXECUTE format($set$
            ALTER FUNCTION opengg_ddl.%s
            SET search_path = pg_catalog, pg_temp SET DateStyle = 'ISO, YMD' SET IntervalStyle = postgres
            SET TimeZone = 'UTC' SET extra_float_digits = 3 SET bytea_output = hex SET lc_monetary = 'C'
            SET standard_conforming_strings = on SET quote_all_identifiers = off SET row_security = off
            SET array_nulls = on SET transform_null_equals = off SET client_min_messages = error
            SET jit = off SET enable_seqscan = off SET plan_cache_mode = force_generic_plan
            SET max_parallel_workers_per_gather = 0
            $set$, each.name);
    END LOOP;
    ALTER FUNCTION opengg_ddl.follow_statement SET lock_timeout = '100ms';
    ALTER FUNCTION opengg_ddl.give_up SET lock_timeout = '100ms';
    ALTER FUNCTION opengg_ddl.run_soon SET lock_timeout = '100ms';
    ALTER FUNCTION opengg_ddl.settle SET lock_timeout = '100ms';

    -- Default privileges may have given others rights.
    FOR each IN
        SELECT DISTINCT grantee::regrole AS role
        FROM (SELECT relacl, relowner FROM pg_class WHERE relnamespace = 'opengg_ddl'::regnamespace
              UNION ALL SELECT proacl, proowner FROM pg_proc WHERE pronamespace = 'opengg_ddl'::regnamespace
              UNION ALL SELECT nspacl, nspowner FROM pg_namespace WHERE nspname = 'opengg_ddl') AS ours (acl, owner),
             aclexplode(acl)
        WHERE grantee NOT IN (0, owner)
    LOOP
        EXECUTE format('REVOKE ALL ON ALL TABLES IN SCHEMA opengg_ddl FROM %1$s;
                        REVOKE ALL ON ALL FUNCTIONS IN SCHEMA opengg_ddl FROM %1$s;
                        REVOKE ALL ON SCHEMA opengg_ddl FROM %1$s', each.role);
    END LOOP;
END $$;

REVOKE ALL ON ALL FUNCTIONS IN SCHEMA opengg_ddl FROM PUBLIC;
REVOKE ALL ON ALL TABLES IN SCHEMA opengg_ddl FROM PUBLIC;
REVOKE CREATE ON SCHEMA opengg_ddl FROM PUBLIC;
GRANT SELECT ON ALL TABLES IN SCHEMA opengg_ddl TO PUBLIC;

-- They fire in the order of their names. ALWAYS, so that what a Replicat runs here is followed too.
CREATE EVENT TRIGGER opengg_ddl_caller ON ddl_command_start WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION opengg_ddl.note_caller();
CREATE EVENT TRIGGER opengg_ddl_start ON ddl_command_start WHEN TAG IN ('ALTER TABLE') EXECUTE FUNCTION opengg_ddl.on_ddl();
CREATE EVENT TRIGGER opengg_ddl_rewrite ON table_rewrite EXECUTE FUNCTION opengg_ddl.on_ddl();
CREATE EVENT TRIGGER opengg_ddl_drop ON sql_drop EXECUTE FUNCTION opengg_ddl.on_ddl();
CREATE EVENT TRIGGER opengg_ddl_end ON ddl_command_end EXECUTE FUNCTION opengg_ddl.on_ddl();
ALTER EVENT TRIGGER opengg_ddl_caller ENABLE ALWAYS;
ALTER EVENT TRIGGER opengg_ddl_start ENABLE ALWAYS;
ALTER EVENT TRIGGER opengg_ddl_rewrite ENABLE ALWAYS;
ALTER EVENT TRIGGER opengg_ddl_drop ENABLE ALWAYS;
ALTER EVENT TRIGGER opengg_ddl_end ENABLE ALWAYS;
