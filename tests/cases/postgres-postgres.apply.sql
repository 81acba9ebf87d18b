-- What folding a batch, and applying it a set at a time, could get wrong.

-- case: every-pair-of-changes-to-one-key
-- [both]
create table item (id int primary key, a text, b text);
insert into item select i, 'old', 'old' from generate_series(1, 4) i;
-- [changes]
update item set a = 'first' where id = 1;
update item set b = 'second' where id = 1;
update item set a = 'doomed' where id = 2;
delete from item where id in (2, 3, 4);
insert into item values (3, 'back', null), (4, 'back', null), (5, 'new', null), (6, 'new', null);
update item set b = 'changed' where id = 5;
delete from item where id in (4, 6);

-- case: keys-go-round-in-a-ring
-- [both]
create table item (a int, b text, note text, primary key (a, b));
insert into item values (1, 'x', 'one'), (2, 'x', 'two'), (2, 'y', 'three');
-- [changes]
update item set a = 0 where note = 'one';
update item set a = 1 where note = 'two';
update item set b = 'x' where note = 'three';
update item set a = 2, b = 'y' where note = 'one';

-- case: parts-of-a-key-do-not-run-together
-- [both]
create table item (a text, b text, n int, primary key (a, b));
insert into item values ('ab', 'c', 0), ('a', 'bc', 0), ('', 'abc', 0);
-- [changes]
update item set n = 1 where a = 'ab';
update item set n = 2 where a = 'a';
delete from item where a = '';

-- case: a-unique-value-passes-through-inserts-and-deletes
-- [both]
create table member (id int primary key, email text unique, badge int unique);
insert into member values (1, 'a', 1), (2, 'b', 2), (3, 'c', 3);
-- [changes]
update member set email = 'z' where id = 1;
insert into member values (4, 'a', 4);
delete from member where id = 2;
update member set email = 'b', badge = 2 where id = 3;
update member set badge = 3 where id = 1;

-- case: a-unique-swap-keeps-toast-and-identity
-- [both]
create table seat (id int generated always as identity primary key, holder text unique, notes text);
alter table seat alter notes set storage external;
insert into seat (holder, notes) values ('ann', repeat('a', 9000)), ('bob', repeat('b', 9000));
-- [changes]
update seat set holder = null where id = 1;
update seat set holder = 'ann' where id = 2;
update seat set holder = 'bob' where id = 1;

-- case: a-swap-under-partial-expression-and-exclusion-constraints
-- [both]
create table booking (id int primary key, name text, active bool, during int4range, exclude using gist (during with &&));
create unique index on booking (lower(name));
create unique index on booking (active) where active;
insert into booking values (1, 'Ann', true, '[1,5)'), (2, 'Bob', false, '[5,9)');
-- [changes]
update booking set name = null, active = false, during = 'empty' where id = 1;
update booking set name = 'ANN', active = true, during = '[2,4)' where id = 2;
update booking set name = 'BOB', during = '[6,8)' where id = 1;

-- case: a-deferrable-unique-column-shifts
-- [both]
create table step (id int primary key, place int unique deferrable);
insert into step select i, i from generate_series(1, 20) i;
-- [changes]
update step set place = place + 1;
update step set place = 23 - place;

-- case: a-swap-among-referenced-rows-does-not-cascade
-- [both]
create table parent (id int primary key, name text unique);
create table child (id int primary key, parent int references parent on delete cascade);
insert into parent values (1, 'a'), (2, 'b');
insert into child values (1, 1), (2, 2);
-- [changes]
update parent set name = 'c' where id = 1;
update parent set name = 'a' where id = 2;
update parent set name = 'b' where id = 1;

-- case: foreign-keys-form-a-cycle
-- [both]
create table team (id int primary key, leader int);
create table person (id int primary key, team int references team, mentor int references person on delete set null);
alter table team add foreign key (leader) references person;
-- [changes]
insert into team values (1, null);
insert into person values (2, 1, 1), (1, 1, null);
update team set leader = 2;
delete from person where id = 1;

-- case: the-source-wins-over-a-target-trigger
-- [both]
create table item (id int primary key, note text);
-- [target]
create function meddle() returns trigger language plpgsql as $$ begin new.note = 'meddled'; return new; end $$;
create trigger meddle before insert or update on item for each row execute function meddle();
create rule keep as on delete to item do instead nothing;
insert into item values (1, 'a'), (2, 'b');
-- [source]
insert into item values (1, 'a'), (2, 'b');
-- [changes]
insert into item values (3, 'c');
update item set note = 'z' where id = 1;
delete from item where id = 2;

-- case: a-trigger-meant-for-replicas-sees-every-change
-- [both]
create table item (id int primary key, n int);
-- [target]
create table seen (turn serial, action text, n int);
create function note() returns trigger language plpgsql as $$
  begin insert into public.seen (action, n) values (tg_op, new.n); return null; end $$;
create trigger note after insert or update or delete on item for each row execute function note();
alter table item enable replica trigger note;
-- [changes]
insert into item values (1, 1);
update item set n = 2;
update item set n = 3;
delete from item;
-- [query]
select action, n from seen order by turn
-- [expect]
INSERT|1
UPDATE|2
UPDATE|3
DELETE|

-- case: an-always-identity-gets-a-new-value
-- [both]
create table ticket (id int generated always as identity primary key, note text);
create table line (code text primary key, serial int generated always as identity, note text);
insert into ticket (note) values ('a'), ('b');
insert into line (code) values ('a'), ('b');
-- [changes]
update ticket set id = default where note = 'a';
update line set serial = default where code = 'a';
update line set note = 'same serial' where code = 'b';

-- case: an-always-identity-in-a-table-without-a-key
-- [both]
create table line (serial int generated always as identity, note text);
insert into line (note) values ('a'), ('b');
-- [changes]
update line set note = 'z' where note = 'a';
update line set serial = default where note = 'b';

-- case: null-is-not-the-default
-- [both]
create table item (id int primary key, note text default 'default');
-- [changes]
insert into item values (1, null), (2, default);

-- case: equal-rows-are-counted
-- [both]
create table visit (page text, n int);
insert into visit select 'a', 1 from generate_series(1, 10);
-- [changes]
update visit set n = 2 where ctid in (select ctid from visit limit 4);
delete from visit where ctid in (select ctid from visit where n = 1 limit 3);
insert into visit values ('a', 1), ('a', 2);
update visit set n = 3 - n;
delete from visit where ctid in (select ctid from visit where n = 1 limit 2);
update visit set n = n;

-- case: equal-addresses-in-two-partitions
-- [both]
create table visit (region int, page text) partition by list (region);
create table visit_1 partition of visit for values in (1);
create table visit_2 partition of visit for values in (2);
insert into visit values (1, 'a'), (2, 'a'), (1, 'b'), (2, 'b');
-- [maps]
MAP $S.visit, TARGET $T.visit;
MAP $S.done, TARGET $T.done;
-- [changes]
delete from visit where region = 1 and page = 'a';
update visit set page = 'c' where region = 2 and page = 'b';

-- case: rows-without-a-key-differ-only-in-form
-- [both]
create table reading (amount numeric, x float8, span interval, area box, n int);
insert into reading values
  (1.0, 0, '1 day', '(0,0),(1,4)', 0), (1.00, 0, '1 day', '(0,0),(1,4)', 0), (1.0, '-0', '1 day', '(0,0),(1,4)', 0),
  (1.0, 0, '24 hours', '(0,0),(1,4)', 0), (1.0, 0, '1 day', '(0,0),(2,2)', 0);
-- [changes]
update reading set n = 1 where amount::text = '1.00';
update reading set n = 2 where x::text = '-0';
update reading set n = 3 where span::text = '24:00:00';
delete from reading where area ~= '(0,0),(2,2)';

-- case: a-partial-unique-index-is-not-a-key
-- [both]
create table item (code text not null, live bool not null, n int);
create unique index on item (code) where live;
insert into item values ('a', true, 1), ('a', false, 2), ('a', false, 3);
-- [changes]
update item set n = 20 where n = 2;
delete from item where n = 3;

-- case: a-table-without-a-key-has-more-columns-on-the-target
-- [source]
create table visit (page text, n int);
insert into visit values ('a', 1), ('b', null), ('c', 3);
-- [target]
create table visit (loaded text default 'new', n bigint, page varchar(9));
insert into visit values ('first', 1, 'a'), ('second', null, 'b'), ('third', 3, 'c');
-- [changes]
update visit set n = 10 where page = 'a';
update visit set page = 'z' where n is null;
delete from visit where page = 'c';
insert into visit values ('d', 4);
-- [query]
select page, n, loaded from visit order by page
-- [expect]
a|10|first
d|4|new
z||second

-- case: a-target-column-follows-its-row-and-not-its-key
-- [source]
create table item (id int primary key, name text unique);
insert into item values (1, 'a'), (2, 'b'), (3, 'c');
-- [target]
create table item (id int primary key, name text unique, remark text default 'none');
insert into item values (1, 'a', 'about a'), (2, 'b', 'about b'), (3, 'c', 'about c');
-- [changes]
update item set id = 9 where id = 1;
update item set id = 1 where id = 2;
update item set id = 2 where id = 9;
delete from item where id = 3;
insert into item values (3, 'd');
-- [query]
select * from item order by id
-- [expect]
1|b|about b
2|a|about a
3|d|none

-- case: a-key-changes-only-in-form
-- [both]
create table price (amount numeric primary key, n int);
insert into price values (1.0, 0), (2.0, 0);
-- [changes]
update price set amount = 1.00 where amount = 1;
update price set n = 1 where amount = 1;
delete from price where amount = 2;
insert into price values (2.000, 2), (3.0, 3);
delete from price where amount = 3;
insert into price values (3.00, 4);

-- case: keys-equal-on-the-target-alone-take-turns
-- [source]
create table tag (word text primary key, n int);
insert into tag values ('a', 1);
-- [target]
create extension citext;
create table tag (word citext primary key, n int);
insert into tag values ('a', 1);
-- [changes]
update tag set n = 2;
delete from tag;
insert into tag values ('A', 3);
update tag set word = 'a', n = 4;
update tag set word = 'A', n = 5;

-- case: two-keys-that-would-become-one-stop
-- [source]
create table tag (word text primary key);
-- [target]
create extension citext;
create table tag (word citext primary key);
-- [changes]
insert into tag values ('kiwi');
insert into tag values ('KIWI');
-- [stops]
tag.*KIWI
-- [query]
select word from tag
-- [expect]
kiwi

-- case: a-missing-row-among-many-is-named
-- [both]
create table item (id int primary key);
insert into item select generate_series(7001, 7500);
-- [target]
delete from item where id = 7321;
-- [changes]
do $$ begin for i in 7001..7500 loop delete from item where id = i; commit; end loop; end $$;
-- [stops]
item.*7321
-- [query]
select min(id), count(*) from item
-- [expect]
7322|179

-- case: one-of-two-equal-rows-is-missing
-- [both]
create table visit (page text);
insert into visit values ('twice');
-- [source]
insert into visit values ('twice');
-- [changes]
delete from visit;
-- [stops]
visit.*twice
-- [query]
select count(*) from visit
-- [expect]
1

-- case: a-key-that-finds-two-rows-stops
-- [source]
create table item (id int primary key, n int);
insert into item values (4711, 0), (4712, 0);
-- [target]
create table item (id int, n int);
insert into item values (4711, 0), (4711, 0);
-- [changes]
update item set n = 1;
-- [stops]
item.*471[12]
-- [query]
select sum(n) from item
-- [expect]
0

-- case: a-row-that-is-already-there-stops
-- [both]
create table item (id int primary key, note text);
-- [target]
insert into item values (4711, 'local');
-- [changes]
insert into item values (1, 'a');
insert into item values (4711, 'b');
insert into item values (2, 'c');
-- [stops]
item.*4711
-- [query]
select * from item order by id
-- [expect]
1|a
4711|local

-- case: a-missing-target-table-stops
-- [source]
create table orphan (id int primary key);
-- [changes]
insert into orphan values (1);
-- [stops]
orphan

-- case: truncates-are-barriers-inside-a-transaction
-- [both]
create table item (id int primary key, n int);
create table other (id int primary key);
insert into item values (1, 0);
-- [changes]
begin;
update item set n = 1;
insert into other values (1);
truncate item;
insert into item values (1, 2), (2, 2);
truncate item;
insert into item values (2, 3);
update item set n = 4;
commit;

-- case: an-ignored-truncate-keeps-the-rows
-- [both]
create table item (id int primary key);
-- [maps]
IGNORETRUNCATES
MAP $S.*, TARGET $T.*;
-- [changes]
insert into item values (1);
truncate item;
insert into item values (2);
-- [query]
select id from item order by id
-- [expect]
1
2

-- case: a-large-transaction-fails-whole
-- [source]
create table item (id int primary key, note text);
-- [target]
create table item (id int primary key check (id <> 39999), note text);
-- [changes]
insert into item values (0, 'before');
insert into item select i, repeat(md5(i::text), 60) from generate_series(1, 40000) i;
-- [stops]
item.*39999
-- [query]
select count(*) from item
-- [expect]
1

-- case: as-many-columns-as-a-table-can-have
-- [both]
select format('create table wide (id int primary key, %s)', string_agg(format('c%s int2', i), ', '))
  from generate_series(1, 1599) i \gexec
insert into wide (id) values (0);
-- [changes]
insert into wide (id, c1, c1599) select i, i, -i from generate_series(1, 100) i;
update wide set c800 = 8, id = -1 where id = 0;

-- case: two-tables-go-to-one-and-one-to-two
-- [source]
create table north (id int primary key, n int);
create table south (id int primary key, n int);
-- [target]
create table whole (id int primary key, n int);
create table spare (id int primary key, n int);
-- [maps]
MAP $S.north, TARGET $T.whole;
MAP $S.south, TARGET $T.whole;
MAP $S.south, TARGET $T.spare;
MAP $S.done, TARGET $T.done;
-- [changes]
insert into south values (1, 1);
delete from south;
insert into north values (1, 2), (2, 2);
delete from north where id = 2;
insert into south values (2, 3);
-- [query]
select 'whole', * from whole union all select 'spare', * from spare order by 1, 2
-- [expect]
spare|2|3
whole|1|2
whole|2|3

-- case: sets-of-rows-are-found-by-keys-of-every-common-type
-- [both]
create type mood as enum ('sad', 'calm', 'glad', 'wild');
create domain code as varchar(8);
select format('create table by_%s (id %s primary key, n int); insert into by_%1$s select id::%2$s, n from unnest(%L::text[]) with ordinality as keys (id, n)', name, type, keys)
  from (values
    ('numeric', 'numeric', '{1.0,-2.50,NaN,1e30}'), ('float', 'float8', '{-0,NaN,Infinity,0.1}'),
    ('padded', 'char(4)', '{a,"b "," c",""}'), ('domain', 'code', '{a,A,"a ","NULL"}'),
    ('enum', 'mood', '{sad,calm,glad,wild}'), ('bytes', 'bytea', '{a,b,"",ab}'),
    ('jsonb', 'jsonb', '{1.0,[],"null","\"1\""}'), ('bigint', 'bigint', '{-9223372036854775808,0,9223372036854775807,-1}'),
    ('time', 'timestamptz', '{infinity,2020-01-01,0001-01-01 BC,epoch}')) as tables (name, type, keys) \gexec
-- [changes]
select format('update %I set n = -n where n <= 2; delete from %1$I where n > 2', tablename)
  from pg_tables where tablename like 'by\_%' \gexec

-- case: edge-values-keep-their-meaning-in-binary-form
-- [both]
create table edge (id int primary key, n numeric, m numeric(9, 2), f float4, d float8, day date, at timestamp);
-- [changes]
insert into edge values
  (1, 'NaN', 'NaN', 'NaN', 'NaN', 'infinity', 'infinity'),
  (2, 0.000, 0, '-0', '-Infinity', '-infinity', '-infinity'),
  (3, -0.00001, -0.01, 1e-45, 5e-324, '4713-01-01 BC', '294276-12-31 23:59:59.999999'),
  (4, 1e1000, 9999999.99, 3.4028235e38, 1.7976931348623157e308, '5874897-12-31', '0001-01-01 BC');
