-- SQLite lets any column hold anything. A typed target takes a value exactly, or Replicat stops.

-- case: text-is-not-an-integer
-- [source]
create table item (id integer primary key, fragile integer);
-- [target]
create table item (id int primary key, fragile int);
-- [changes]
insert into item values (1, 7);
insert into item values (4711, 'seven');
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select count(*) from item where id = 4711
-- [expect]
0

-- case: a-real-is-not-rounded-to-an-integer
-- [source]
create table item (id integer primary key, fragile integer);
-- [target]
create table item (id int primary key, fragile int);
-- [changes]
insert into item values (1, 2);
insert into item values (4711, 2.5);
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select count(*) from item where id = 4711
-- [expect]
0

-- case: a-real-is-not-rounded-to-two-places
-- [source]
create table item (id integer primary key, fragile real);
-- [target]
create table item (id int primary key, fragile numeric(8,2));
-- [changes]
insert into item values (1, 1.25);
insert into item values (4711, 1.255);
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select count(*) from item where id = 4711
-- [expect]
0

-- case: a-nul-does-not-end-the-text
-- [source]
create table item (id integer primary key, fragile text);
-- [target]
create table item (id int primary key, fragile text);
-- [changes]
insert into item values (1, 'a');
insert into item values (4711, 'a' || char(0) || 'b');
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select count(*) from item where id = 4711
-- [expect]
0

-- case: text-that-is-not-utf-8-is-not-mended
-- [source]
create table item (id integer primary key, fragile text);
-- [target]
create table item (id int primary key, fragile text);
-- [changes]
insert into item values (1, 'é');
insert into item values (4711, cast(x'ff' as text));
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select count(*) from item where id = 4711
-- [expect]
0

-- case: two-is-not-true
-- [source]
create table item (id integer primary key, fragile boolean);
-- [target]
create table item (id int primary key, fragile boolean);
-- [changes]
insert into item values (1, 1);
insert into item values (4711, 2);
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select count(*) from item where id = 4711
-- [expect]
0

-- case: a-word-is-not-the-time-of-applying
-- [source]
create table item (id integer primary key, fragile text);
-- [target]
create table item (id int primary key, fragile timestamp);
-- [changes]
insert into item values (1, '2026-01-01 00:00:00');
insert into item values (4711, 'now');
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select count(*) from item where id = 4711
-- [expect]
0

-- case: an-offset-is-not-dropped
-- [source]
create table item (id integer primary key, fragile text);
-- [target]
create table item (id int primary key, fragile timestamp);
-- [changes]
insert into item values (1, '2026-01-01 00:00:00');
insert into item values (4711, '2026-01-01 00:00:00+02:00');
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select count(*) from item where id = 4711
-- [expect]
0
