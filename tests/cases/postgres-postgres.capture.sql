-- What PostgreSQL's log leaves out, repeats or reorders.
-- `storage external` keeps a long value from being compressed, so that it is stored out of line (TOAST).

-- case: toast-survives-a-chain-of-key-changes
-- [both]
create table page (id int primary key, hits int, body text);
alter table page alter body set storage external;
insert into page values (1, 0, repeat('a', 9000)), (2, 0, repeat('b', 9000)), (3, 0, repeat('c', 9000));
-- [changes]
update page set id = 9 where id = 1;
update page set id = 1 where id = 2;
update page set id = 2, hits = 1 where id = 9;
update page set id = 4 where id = 3;
insert into page values (3, 0, repeat('d', 9000));
update page set id = 5 where id = 3;

-- case: toast-that-is-unchanged-is-not-null
-- [both]
create table page (id int primary key, hits int, a text, b text);
alter table page alter a set storage external, alter b set storage external;
insert into page select i, 0, repeat('a', 9000), repeat('b', 9000) from generate_series(1, 4) i;
-- [changes]
update page set a = null where id = 1;
update page set b = null where id = 2;
update page set a = repeat('x', 9000) where id = 3;
update page set b = repeat('y', 9000) where id = 3;
update page set hits = 1;

-- case: toast-in-a-table-without-a-key
-- [both]
create table page (hits int, body text);
alter table page alter body set storage external;
insert into page values (0, repeat('a', 9000)), (0, repeat('a', 9000) || 'b');
-- [changes]
update page set hits = 1 where body like '%b';
update page set hits = 2 where body like '%b';
delete from page where hits = 0;

-- case: toast-in-the-key
-- [since]
15, because early releases of older versions do not log such a key at all. Replicat stops on those.
-- [both]
create table page (url text primary key, hits int);
alter table page alter url set storage external;
insert into page values (repeat('a', 2500), 0), (repeat('b', 2500), 0);
-- [changes]
update page set hits = 1;
delete from page where url like 'b%';

-- case: toast-under-full-identity
-- [both]
create table page (id int primary key, hits int, body text);
alter table page alter body set storage external, replica identity full;
insert into page values (1, 0, repeat('a', 9000)), (2, 0, repeat('b', 9000));
-- [changes]
update page set hits = 1 where id = 1;
update page set id = 3 where id = 2;

-- case: a-deferrable-key-shifts
-- [both]
create table rank (id int primary key deferrable, name text);
insert into rank select i, 'name ' || i from generate_series(1, 20) i;
-- [changes]
update rank set id = id + 1;
update rank set id = 23 - id;
delete from rank where id = 5;

-- case: a-deferred-key-is-shared-for-a-while
-- [both]
create table rank (id int primary key deferrable initially deferred, name text);
insert into rank values (1, 'old');
-- [changes]
begin;
insert into rank values (1, 'new');
delete from rank where name = 'old';
commit;

-- case: an-identity-of-nothing-is-raised
-- [both]
create table item (id int primary key, n int);
alter table item replica identity nothing;
insert into item values (1, 0), (2, 0);
-- [changes]
update item set n = 1 where id = 1;
delete from item where id = 2;

-- case: the-identity-index-is-not-the-primary-key
-- [both]
create table item (id int primary key, code text not null unique, n int);
alter table item replica identity using index item_code_key;
insert into item values (1, 'a', 1), (2, 'b', 2), (3, 'c', 3);
-- [changes]
update item set id = 9 where code = 'a';
update item set id = 1 where code = 'b';
update item set id = 2, code = 'z' where code = 'a';
delete from item where id = 3;

-- case: a-key-has-included-columns
-- [both]
create table item (id int, n int, primary key (id) include (n));
insert into item values (1, 1), (2, null);
-- [changes]
update item set n = 5 where id = 1;
delete from item where id = 2;

-- case: partitions-go-to-one-plain-table
-- [source]
create table sale (id int, region int, note text, primary key (id, region)) partition by list (region);
create table sale_1 partition of sale for values in (1);
create table sale_2 (note text, region int not null, id int not null);
alter table sale attach partition sale_2 for values in (2);
create table sale_rest partition of sale default partition by hash (id);
create table sale_rest_0 partition of sale_rest for values with (modulus 1, remainder 0);
-- [target]
create table sale (id int, region int, note text, primary key (id, region));
-- [maps]
MAP $S.sale, TARGET $T.sale;
MAP $S.done, TARGET $T.done;
-- [changes]
insert into sale values (1, 1, 'a'), (2, 2, 'b'), (3, 3, 'c'), (4, 1, 'd');
update sale set region = 2 where id = 1;
update sale set note = 'z' where id = 2;
delete from sale where id = 4;
-- [query]
select * from sale order by id
-- [expect]
1|2|a
2|2|z
3|3|c

-- case: partitions-share-a-key-on-the-target
-- [source]
create table sale (id int, region int, primary key (id, region)) partition by list (region);
create table sale_1 partition of sale for values in (1);
create table sale_2 partition of sale for values in (2);
-- [target]
create table sale (id int primary key, region int);
-- [maps]
MAP $S.sale, TARGET $T.sale;
MAP $S.done, TARGET $T.done;
-- [changes]
insert into sale values (1, 1), (2, 2);
update sale set region = 3 - region;
update sale set region = 1 where id = 1;
-- [query]
select * from sale order by id
-- [expect]
1|1
2|1

-- case: partitions-are-cut-another-way-on-the-target
-- [source]
create table sale (id int, region int, primary key (id, region)) partition by list (region);
create table sale_1 partition of sale for values in (1);
create table sale_2 partition of sale for values in (2);
-- [target]
create table sale (id int, region int, primary key (id, region)) partition by range (id);
create table low partition of sale for values from (0) to (10);
create table high partition of sale default;
-- [changes]
insert into sale values (1, 1), (2, 2), (30, 1);
update sale set id = 20 where id = 2;
update sale set id = 3 where id = 30;
-- [query]
select tableoid::regclass, * from sale order by id
-- [expect]
low|1|1
low|3|1
high|20|2

-- case: a-truncated-partition-leaves-its-neighbours
-- [both]
create table sale (id int, region int, primary key (id, region)) partition by list (region);
create table sale_1 partition of sale for values in (1);
create table sale_2 partition of sale for values in (2);
insert into sale values (1, 1), (2, 2);
-- [changes]
truncate sale_1;
insert into sale values (3, 1);

-- case: a-truncated-partition-never-empties-a-plain-target
-- [source]
create table sale (id int, region int, primary key (id, region)) partition by list (region);
create table sale_1 partition of sale for values in (1);
create table sale_2 partition of sale for values in (2);
-- [target]
create table sale (id int, region int, primary key (id, region));
-- [maps]
GETTRUNCATES
MAP $S.sale, TARGET $T.sale;
MAP $S.done, TARGET $T.done;
-- [changes]
insert into sale values (1, 1), (2, 2);
truncate sale_1;
-- [stops]
sale_1
-- [query]
select id from sale order by id
-- [expect]
1
2

-- case: a-truncated-root-empties-a-plain-target
-- [source]
create table sale (id int, region int, primary key (id, region)) partition by list (region);
create table sale_1 partition of sale for values in (1);
create table sale_2 partition of sale for values in (2);
-- [target]
create table sale (id int, region int, primary key (id, region));
-- [maps]
GETTRUNCATES
MAP $S.sale, TARGET $T.sale;
MAP $S.done, TARGET $T.done;
-- [changes]
insert into sale values (1, 1), (2, 2);
truncate sale;
insert into sale values (3, 2);
-- [query]
select id from sale
-- [expect]
3

-- case: inherited-rows-belong-to-one-table
-- [both]
create table city (id int primary key, name text);
create table capital (country text) inherits (city);
insert into city values (1, 'a'), (2, 'b');
insert into capital values (1, 'c', 'x'), (2, 'd', 'y');
-- [changes]
update only city set name = 'z' where id = 1;
delete from only city where id = 2;
update city set id = id + 10;
insert into capital values (3, 'e', 'w');

-- case: truncating-only-a-parent-spares-its-children
-- [both]
create table city (name text);
create table capital () inherits (city);
insert into city values ('a'), ('b');
insert into capital values ('a'), ('b');
-- [changes]
delete from only city where name = 'a';
truncate only city;

-- case: a-generated-column-in-a-table-without-a-key
-- [both]
create table line (n int, twice int generated always as (n * 2) stored, note text);
insert into line (n, note) values (1, 'a'), (1, 'a'), (2, 'b');
-- [changes]
update line set n = 3 where note = 'b';
delete from line where ctid = (select min(ctid) from line where note = 'a');
insert into line (n) values (4);

-- case: a-generated-column-under-full-identity
-- [both]
create table line (id int primary key, n int, twice int generated always as (n * 2) stored);
alter table line replica identity full;
insert into line values (1, 1), (2, 2);
-- [changes]
update line set n = 10 where id = 1;
delete from line where id = 2;

-- case: a-generated-column-in-the-key
-- [both]
create table line (n int, id int generated always as (n * 2) stored primary key, note text);
insert into line (n) values (1), (2);
-- [changes]
update line set note = 'a' where n = 1;
update line set n = 5 where n = 1;
delete from line where n = 2;

-- case: a-generated-value-fills-a-plain-column
-- [since]
18, because older versions do not log generated values.
-- [source]
create table line (id int primary key, twice int generated always as (id * 2) stored);
-- [target]
create table line (id int primary key, twice int);
-- [changes]
insert into line values (4);

-- case: a-generated-value-that-is-not-logged-never-becomes-null
-- [before]
18, which logs generated values.
-- [source]
create table line (id int primary key, twice int generated always as (id * 2) stored);
-- [target]
create table line (id int primary key, twice int);
-- [changes]
insert into line values (4);
-- [stops]
twice

-- case: a-virtual-column-is-computed-by-the-target
-- [since]
18, which brought virtual columns.
-- [both]
create table line (id int primary key, n int, twice int generated always as (n * 2) virtual);
-- [changes]
insert into line values (1, 1), (2, 2);
update line set n = 5 where id = 1;
delete from line where id = 2;

-- case: copied-rows-share-a-log-position
-- [both]
create table visit (page text);
-- [changes]
copy visit from stdin;
a
a
\N
a
\.

-- case: prepared-transactions-arrive-as-they-commit
-- [both]
create table item (id int primary key, n int);
-- [changes]
begin; insert into item values (1, 1); prepare transaction 'late';
begin; insert into item values (2, 2); prepare transaction 'never';
begin; insert into item values (3, 3); prepare transaction 'undecided';
insert into item values (4, 4);
rollback prepared 'never';
commit prepared 'late';
update item set n = 10 where id = 1;

-- case: large-transactions-interleave-and-abort-in-part
-- [since]
13, which lets the server's memory for decoding be set low enough to spill.
-- [both]
create table item (id int primary key, note text);
-- [source]
alter system set logical_decoding_work_mem = '64kB';
select pg_reload_conf();
-- [changes]
begin;
insert into item select i, md5(i::text) from generate_series(1, 3000) i;
savepoint part;
insert into item select i, md5(i::text) from generate_series(3001, 6000) i;
rollback to part;
delete from item where id % 2 = 0;
prepare transaction 'first';
begin; insert into item select i, 'undone' from generate_series(3001, 6000) i; rollback;
insert into item select i, 'second' from generate_series(5001, 8000) i;
commit prepared 'first';

-- case: each-row-has-the-shape-of-its-time
-- [source]
create table item (id int primary key, a text);
-- [target]
create table item (id int primary key, a text, b text);
-- [changes]
begin;
insert into item values (1, 'a'), (2, 'a');
alter table item add b text;
insert into item values (3, 'a', 'b');
update item set b = 'later' where id = 1;
commit;

-- case: maintenance-and-messages-are-not-changes
-- [both]
create table visit (page text);
-- [changes]
insert into visit values ('a');
vacuum full visit;
select pg_logical_emit_message(true, 'other', 'text'), pg_logical_emit_message(false, 'other', 'text');
create temporary table scratch as select 1;
insert into visit values ('b');

-- case: each-side-has-settings-of-its-own
-- [both]
create table reading (at timestamptz, day date, span interval, x float4, raw bytea, note text, list text[], doc xml);
-- [source]
alter database source set timezone = 'Asia/Kathmandu';
alter database source set datestyle = 'German';
alter database source set bytea_output = escape;
alter database source set client_encoding = 'LATIN1';
alter database source set intervalstyle = iso_8601;
-- [target]
alter database target set timezone = 'America/St_Johns';
alter database target set datestyle = 'SQL, MDY';
alter database target set client_encoding = 'WIN1251';
alter database target set intervalstyle = sql_standard;
alter database target set extra_float_digits = -5;
alter database target set array_nulls = off;
alter database target set xmloption = document;
alter database target set standard_conforming_strings = off;
-- [changes]
insert into reading
  select '2026-02-03 04:05:06.789+00', '2026-02-03', '-1 day +02:00', 1.2345678, '\x005c27ff', '漢 \ é', '{NULL,"NULL"}', 'a<b/>'
  from generate_series(1, 3);
update reading set x = 7.6543219 where ctid = (select min(ctid) from reading);
delete from reading where ctid = (select min(ctid) from reading);

-- case: extreme-values-find-their-rows
-- [both]
create table edge (a numeric, b float8, c timestamp, d time, e jsonb, f text[], g int[], n int);
-- [changes]
insert into edge values
  ('NaN', 'NaN', '-infinity', '24:00:00', '{"n": 1e400}', '{NULL,"NULL",""," ","\\","\""}', '[-2:-1][5:5]={{1},{2}}', 0),
  (1e1000, '-Infinity', '4713-01-01 00:00 BC', '00:00:00.000001', '12345678901234567890.000000000000000001', '{}', null, 0),
  (-0.000, 1.7976931348623157e308, '294276-12-31 23:59:59.999999', null, '"\u0001"', null, '{NULL}', 0);
update edge set n = 1;
delete from edge where d is null;
