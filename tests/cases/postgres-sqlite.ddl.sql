-- case: changes-that-alter-table-lacks-rebuild-the-table
-- [replicate]
create table item (id int primary key, a varchar(9) not null, b int, code text unique);
create index on item (b);
insert into item values (1, 'one', 1, 'x');
-- [changes]
begin;
alter table item add c int not null default 7, add flag boolean default true, drop b;
alter table item alter c drop default, alter a drop not null, drop constraint item_code_key;
alter table item rename a to name;
insert into item values (2, null, 'x', 8, false);
create table fresh as select id, name from item;
alter table fresh add primary key (id);
create index on fresh (name);
alter table fresh rename to later;
update later set name = 'changed' where id = 2;
commit;
-- [query]
select id || '|' || code || '|' || c || '|' || flag || '|' || later.name
from item join later using (id) order by id
-- [expect]
1|x|7|1|one
2|x|8|0|changed

-- case: tables-columns-and-partitions-cross
-- [replicate]
create type mood as enum ('sad');
create table item (id int primary key, a text, mood mood);
create table log (day int primary key) partition by range (day);
create table log_1 partition of log for values from (0) to (10);
insert into item values (1, 'one', 'sad');
insert into log values (1);
-- [changes]
alter table item add c int not null default 7, add blob bytea default '\x01';
alter table item rename a to name;
alter type mood rename value 'sad' to 'blue';
create table copied as select id, name from item;
create table log_2 partition of log for values from (10) to (20);
insert into log values (11);
alter table log add note text default 'n';
drop table log_1;
-- [query]
select id, name, mood, c, hex(blob) from item;
select * from copied;
select * from log
-- [expect]
1|one|blue|7|01
1|one
11|n

-- case: a-renamed-label-reaches-columns-that-have-it-through-other-types
-- [replicate]
create type mood as enum ('sad');
create domain feeling as mood;
create type diary as (day int, mood mood);
create table person (id int primary key, feeling feeling);
create table book (id int primary key, page diary);
insert into person values (1, 'sad');
insert into book values (1, (1, 'sad'));
-- [changes]
alter type mood rename value 'sad' to 'blue';
-- [query]
select feeling, page from person, book
-- [expect]
blue|(1,blue)
