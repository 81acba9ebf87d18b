-- What the event trigger keeps in a source. Everyone may read it, as the catalog that it repeats, so
-- that their dumps go on working. Only its owner may write it: a target runs what it finds here.

CREATE SCHEMA opengg_ddl;
GRANT USAGE ON SCHEMA opengg_ddl TO PUBLIC;

-- The TABLE and TABLEEXCLUDE parameters of each Extract that follows DDL, as LIKE patterns.
CREATE TABLE opengg_ddl.patterns (
    registration text NOT NULL,
    -- Where in the log it began to follow.
    since pg_lsn NOT NULL,
    excludes boolean NOT NULL,
    has_wildcard boolean NOT NULL,
    schema_like text NOT NULL,
    table_like text NOT NULL,
    opengg_format integer
);

-- The last definition of each table, index and constraint. They are rows of their own, and no
-- index is unique, so statements that do not wait for each other in the catalog do not wait here.
CREATE TABLE opengg_ddl.parts (
    relation oid NOT NULL,
    part text NOT NULL,
    -- Finds the table when the catalog no longer does: by its parent, or by an index's name.
    link text,
    definition jsonb NOT NULL,
    opengg_format integer
);
CREATE INDEX ON opengg_ddl.parts (relation);
CREATE INDEX ON opengg_ddl.parts (link) WHERE link IS NOT NULL;

-- The same for types, sequences, views and unlogged tables.
CREATE TABLE opengg_ddl.objects (
    class oid NOT NULL,
    object oid NOT NULL,
    definition jsonb NOT NULL,
    opengg_format integer
);
CREATE INDEX ON opengg_ddl.objects (object);

-- What there is to know of a table's capture:
--   listed     the trigger published it
--   raised     the trigger gave it FULL identity
--   pending    it could not be read or published, and Extract is to try again
--   barred     it is unlogged, or publishing it would make its updates fail
--   withdrawn  somebody has chosen not to publish it
CREATE TABLE opengg_ddl.marks (
    relation oid NOT NULL,
    mark text NOT NULL,
    opengg_format integer
);
CREATE INDEX ON opengg_ddl.marks (relation);

-- Published, so each entry reaches Extract among the rows of its transaction. It stays until every
-- slot has passed it, which tells an Extract that is behind what a table was like back then.
CREATE TABLE opengg_ddl.changes (
    entry jsonb NOT NULL,
    relation bigint,
    lsn bigint NOT NULL DEFAULT pg_current_wal_insert_lsn() - '0/0',
    xid bigint NOT NULL DEFAULT txid_current() % 4294967296,
    opengg_format integer,
    PRIMARY KEY (lsn, xid)
);
CREATE INDEX ON opengg_ddl.changes (relation, lsn) WHERE relation IS NOT NULL;

-- Members of pg_write_all_data need no grant.
CREATE FUNCTION opengg_ddl.refuse_strangers() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT pg_has_role((SELECT relowner FROM pg_class WHERE oid = TG_RELID), 'USAGE') THEN
        RAISE insufficient_privilege USING MESSAGE = format('only OpenGG writes %s', TG_RELID::regclass);
    END IF;
    RETURN NULL;
END $$;

DO $$
DECLARE
    each record;
BEGIN
    FOR each IN SELECT unnest('{patterns,parts,objects,marks,changes}'::text[]) AS name LOOP
        EXECUTE format('CREATE TRIGGER refuse_strangers BEFORE INSERT OR UPDATE OR DELETE ON opengg_ddl.%1$I
                        EXECUTE FUNCTION opengg_ddl.refuse_strangers();
                        ALTER TABLE opengg_ddl.%1$I ENABLE ALWAYS TRIGGER refuse_strangers', each.name);

        -- A publication of the user's own may take in all tables.
        IF each.name <> 'changes' THEN
            EXECUTE format('ALTER TABLE opengg_ddl.%I REPLICA IDENTITY FULL', each.name);
        END IF;
    END LOOP;
END $$;

ALTER PUBLICATION opengg ADD TABLE opengg_ddl.changes;
