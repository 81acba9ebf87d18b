-- PostgreSQL's awkward changes, into an engine that has no partitions and converts values as it stores them.

-- case: nan-does-not-become-null
-- [source]
create table item (id int primary key, fragile float8);
-- [target]
create table item (id integer primary key, fragile real);
-- [changes]
insert into item values (1, 0.5);
insert into item values (4711, 'NaN');
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select id from item
-- [expect]
1

-- case: a-long-decimal-is-not-rounded
-- [source]
create table item (id int primary key, fragile numeric);
-- [target]
create table item (id integer primary key, fragile real);
-- [changes]
insert into item values (1, 0.25);
insert into item values (4711, 0.12345678901234567890123);
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select id from item
-- [expect]
1

-- case: text-is-not-taken-for-a-number
-- [source]
create table item (id int primary key, fragile text);
-- [target]
create table item (id integer primary key, fragile integer);
-- [changes]
insert into item values (1, 'seven');
insert into item values (4711, '007');
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select id from item
-- [expect]
1

-- case: partitions-go-to-one-table
-- [source]
create table sale (id int, region int, note text, primary key (id, region)) partition by list (region);
create table sale_1 partition of sale for values in (1);
create table sale_2 (note text, region int not null, id int not null);
alter table sale attach partition sale_2 for values in (2);
-- [target]
create table sale (id integer primary key, region int, note text);
-- [changes]
insert into sale values (1, 1, 'a'), (2, 2, 'b'), (3, 1, 'c');
update sale set region = 3 - region;
delete from sale where id = 3;
-- [query]
select * from sale order by id
-- [expect]
1|2|a
2|1|b

-- case: toast-survives-swaps-of-keys-and-unique-values
-- [both]
create table page (id int primary key, slug text unique, body text);
-- [source]
alter table page alter body set storage external;
insert into page values (1, 'a', repeat('a', 9000)), (2, 'b', repeat('b', 9002));
-- [target]
insert into page values (1, 'a', format('%.9000c', 'a')), (2, 'b', format('%.9002c', 'b'));
-- [changes]
update page set id = 9, slug = null where id = 1;
update page set id = 1, slug = 'a' where id = 2;
update page set id = 2, slug = 'b' where id = 9;
-- [query]
select id, slug, substr(body, 1, 1), length(body) from page order by id
-- [expect]
1|a|b|9002
2|b|a|9000

-- case: rows-without-a-key-are-found-after-conversion
-- [source]
create table visit (seen bool, at timestamptz, raw bytea, x float4, n int);
-- [target]
create table visit (seen integer, at text, raw blob, x real, n integer, extra text default 'kept');
-- [changes]
insert into visit select true, '2026-01-01 02:00+02', '\x00', 0.1, 0 from generate_series(1, 3);
insert into visit (n) values (9);
update visit set n = 1 where ctid = (select min(ctid) from visit);
delete from visit where ctid = (select min(ctid) from visit) or n = 9;
-- [query]
select n, extra from visit order by n
-- [expect]
0|kept
1|kept

-- case: a-truncate-keeps-its-place
-- [both]
create table item (id int primary key);
-- [changes]
insert into item values (1), (2);
truncate item;
insert into item values (2), (3);
-- [query]
select id from item order by id
-- [expect]
2
3
