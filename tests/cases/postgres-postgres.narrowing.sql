-- A value arrives exactly, or Replicat stops and names its column and key. Where a case has two values, the first fits.

-- case: decimals-are-not-rounded
-- [source]
create table item (id int primary key, fragile numeric);
-- [target]
create table item (id int primary key, fragile numeric(8,2));
-- [changes]
insert into item values (1, 1.5);
insert into item values (4711, 1.005);
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select id from item
-- [expect]
1

-- case: a-fraction-is-not-an-integer
-- [source]
create table item (id int primary key, fragile numeric);
-- [target]
create table item (id int primary key, fragile int);
-- [changes]
insert into item values (1, 2);
insert into item values (4711, 2.5);
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select id from item
-- [expect]
1

-- case: an-integer-does-not-overflow
-- [source]
create table item (id int primary key, fragile bigint);
-- [target]
create table item (id int primary key, fragile smallint);
-- [changes]
insert into item values (1, 32767);
insert into item values (4711, 32768);
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select id from item
-- [expect]
1

-- case: a-double-is-not-rounded-to-a-single
-- [source]
create table item (id int primary key, fragile float8);
-- [target]
create table item (id int primary key, fragile float4);
-- [changes]
insert into item values (1, 0.5);
insert into item values (4711, 0.123456789012);
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select id from item
-- [expect]
1

-- case: a-large-integer-is-not-rounded-to-a-double
-- [source]
create table item (id int primary key, fragile bigint);
-- [target]
create table item (id int primary key, fragile float8);
-- [changes]
insert into item values (1, 9007199254740992);
insert into item values (4711, 9007199254740993);
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select id from item
-- [expect]
1

-- case: a-decimal-is-not-rounded-to-a-double
-- [source]
create table item (id int primary key, fragile numeric);
-- [target]
create table item (id int primary key, fragile float8);
-- [changes]
insert into item values (1, 0.25);
insert into item values (4711, 0.12345678901234567890123);
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select id from item
-- [expect]
1

-- case: money-is-not-rounded
-- [source]
create table item (id int primary key, fragile numeric);
-- [target]
create table item (id int primary key, fragile money);
-- [changes]
insert into item values (4711, 1.255);
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select count(*) from item
-- [expect]
0

-- case: trailing-spaces-are-not-cut
-- [source]
create table item (id int primary key, fragile text);
-- [target]
create table item (id int primary key, fragile varchar(3));
-- [changes]
insert into item values (1, 'abc');
insert into item values (4711, 'abc  ');
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select id from item
-- [expect]
1

-- case: a-name-is-not-cut
-- [source]
create table item (id int primary key, fragile text);
-- [target]
create table item (id int primary key, fragile name);
-- [changes]
insert into item values (4711, repeat('n', 64));
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select count(*) from item
-- [expect]
0

-- case: microseconds-are-not-rounded
-- [source]
create table item (id int primary key, fragile timestamptz);
-- [target]
create table item (id int primary key, fragile timestamptz(0));
-- [changes]
insert into item values (1, '2026-01-01 00:00:01+00');
insert into item values (4711, '2026-01-01 00:00:01.5+00');
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select id from item
-- [expect]
1

-- case: a-time-of-day-is-not-dropped
-- [source]
create table item (id int primary key, fragile timestamp);
-- [target]
create table item (id int primary key, fragile date);
-- [changes]
insert into item values (1, '2026-01-01');
insert into item values (4711, '2026-01-01 12:00');
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select id from item
-- [expect]
1

-- case: an-interval-keeps-its-fields
-- [source]
create table item (id int primary key, fragile interval);
-- [target]
create table item (id int primary key, fragile interval day);
-- [changes]
insert into item values (4711, '3 days 04:00');
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select count(*) from item
-- [expect]
0

-- case: array-elements-are-not-rounded
-- [source]
create table item (id int primary key, fragile numeric[]);
-- [target]
create table item (id int primary key, fragile numeric(4,1)[]);
-- [changes]
insert into item values (4711, '{1.5,1.55}');
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select count(*) from item
-- [expect]
0

-- case: a-single-character-is-not-the-first-of-many
-- [source]
create table item (id int primary key, fragile text);
-- [target]
create table item (id int primary key, fragile "char");
-- [changes]
insert into item values (4711, 'ab');
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select count(*) from item
-- [expect]
0

-- case: null-is-not-replaced
-- [source]
create table item (id int primary key, fragile int);
-- [target]
create table item (id int primary key, fragile int not null default 0);
-- [changes]
insert into item values (1, 1);
insert into item values (4711, null);
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select id from item
-- [expect]
1

-- case: a-domain-does-not-round
-- [source]
create domain price as numeric;
create table item (id int primary key, fragile price);
-- [target]
create domain price as numeric(8,2);
create table item (id int primary key, fragile price);
-- [changes]
insert into item values (4711, 1.005);
-- [stops]
fragile

-- case: an-update-is-not-rounded-or-cut-either
-- [source]
create table item (id int primary key, fragile text);
insert into item values (4711, 'a');
-- [target]
create table item (id int primary key, fragile varchar(3));
insert into item values (4711, 'a');
-- [changes]
update item set fragile = 'too long';
-- [stops]
fragile.*4711|4711.*fragile
-- [query]
select fragile from item
-- [expect]
a

-- case: a-key-is-not-rounded-onto-another-row
-- [source]
create table item (id numeric primary key);
insert into item values (1.004);
-- [target]
create table item (id numeric(8,2) primary key);
insert into item values (1.00);
-- [changes]
delete from item;
-- [stops]
item.*1\.004
-- [query]
select id from item
-- [expect]
1.00

-- case: wider-types-take-everything
-- [source]
create table item (id int2 primary key, a numeric(4,1), b varchar(3), c timestamp(0), d date, e int, f uuid);
-- [target]
create table item (id bigint primary key, a numeric(9,3), b text, c timestamp, d timestamp, e numeric, f text);
-- [changes]
insert into item values (1, 1.5, 'ab ', '2026-01-01 00:00:01', '2026-02-03', -7, 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11');
-- [query]
select * from item
-- [expect]
1|1.500|ab |2026-01-01 00:00:01|2026-02-03 00:00:00|-7|a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11
