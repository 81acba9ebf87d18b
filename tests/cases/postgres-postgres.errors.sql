-- case: changes-that-cancel-out-still-meet-the-rules
-- [source]
create table item (id int primary key, n int);
create table twin (like item including all);
-- [target]
create table item (id int primary key, n int check (n > 0));
create table twin (id int primary key, n int);
create table refused (seq serial, id int, n int, op text, number int, why text);
insert into twin values (1, 0);
-- [maps]
MAP $S.done, TARGET $T.done;
MAP $S.twin, TARGET $T.twin, HANDLECOLLISIONS;
reperror default, exception
MAP $S.item, TARGET $T.item;
MAP $S.item, TARGET $T.refused, EXCEPTIONSONLY, INSERTALLRECORDS,
  COLMAP (USEDEFAULTS, op = @GETENV ('LASTERR', 'OPTYPE'), number = @GETENV ('LASTERR', 'DBERRNUM'),
          why = @GETENV ('LASTERR', 'DBERRMSG'));
-- [changes]
insert into twin values (1, 1); delete from twin;
insert into item values (1, 1), (2, -2), (3, 3);
update item set n = -1 where id = 1; update item set n = 5 where id = 1;
delete from item where id = 2;
-- [query]
select id, n, op, number, why like '%item_n_check%' from refused order by seq;
select * from item order by id;
select count(*) from twin
-- [expect]
2|-2|INSERT|23514|t
1|-1|SQL COMPUPDATE|23514|t
2||DELETE|1403|f
1|5
3|3
0

-- case: whole-transactions-are-set-aside
-- [source]
create table item (id int primary key, n int);
create table line (id int primary key, n int);
-- [target]
create table item (id int primary key, n int not null check (n > 0));
create table line (id int primary key, n int);
create table refused (id int, n int, origin text);
-- [maps]
REPERROR (SQLSTATE 23514, TRANSDISCARD)
REPERROR (1400, TRANSEXCEPTION)
MAP $S.done, TARGET $T.done;
MAP $S.*i*e*, TARGET $T.*, MAPEXCEPTION (TARGET $T.refused, INSERTALLRECORDS,
  COLMAP (USEDEFAULTS, origin = @GETENV ('GGHEADER', 'TABLENAME')));
-- [changes]
begin; insert into line values (1, 1); insert into item values (1, 1); commit;
begin; insert into line values (2, 2); insert into item values (2, -2); commit;
begin; insert into line values (3, 3); insert into item values (3, null); commit;
begin; insert into line values (4, 4); insert into item values (4, 4); commit;
-- [query]
select (select array_agg(id order by id) from item), (select array_agg(id order by id) from line);
select * from refused order by origin
-- [expect]
{1,4}|{1,4}
3||public.item
3|3|public.line

-- case: errors-of-mapping-and-of-the-exceptions-table
-- [source]
create table item (id int primary key, born text);
alter table item replica identity full;
-- [target]
create table item (id int primary key, born date);
create table refused (id int check (id <> 4), kind text, number int);
-- [maps]
REPERROR (DEFAULT, EXCEPTION)
REPERROR (DEFAULT2, DISCARD)
MAP $S.done, TARGET $T.done;
MAP $S.item, TARGET $T.item, FILTER (id < 100, RAISEERROR 21000),
  COLMAP (id = id, born = @DATE ('YYYY-MM-DD', 'DDMMYYYY', born)),
  MAPEXCEPTION (TARGET $T.refused, INSERTALLRECORDS,
    COLMAP (id = id, kind = @GETENV ('LASTERR', 'ERRTYPE'), number = @GETENV ('LASTERR', 'DBERRNUM')));
-- [changes]
insert into item values (1, '03021990'), (2, '30021990'), (100, '01012000'), (4, 'never'), (5, null);
-- [query]
select * from item order by id;
select * from refused order by id
-- [expect]
1|1990-02-03
5|
2|MAP|22000
100|MAP|21000

-- case: missing-rows-are-inserted-only-whole
-- [source]
create table item (id int primary key, n int, essay text);
alter table item alter essay set storage external;
insert into item values (1, 0, 'short'), (2, 0, repeat('long', 5000));
-- [target]
create table item (id int primary key, n int, essay text);
-- [maps]
INSERTMISSINGUPDATES
MAP $S.*, TARGET $T.*;
-- [changes]
update item set n = 1 where id = 1;
update item set n = 2 where id = 2;
-- [stops]
id = 2 found no such row
-- [query]
select * from item
-- [expect]
1|1|short

-- case: a-keyless-table-loses-only-the-rows-that-are-missing
-- [source]
create table log (n int);
insert into log select n / 2 from generate_series(0, 999) n;
-- [target]
create table log (n int);
insert into log select n / 2 from generate_series(1, 999) n where n / 2 <> 77;
-- [maps]
REPERROR (1403, IGNORE)
MAP $S.*, TARGET $T.*;
-- [changes]
update log set n = n + 1000;
delete from log where n >= 1400;
-- [query]
select count(*), min(n), max(n), count(*) filter (where n in (1000, 1077)) from log
-- [expect]
797|1000|1399|1

-- case: an-exception-with-no-exceptions-map-stops
-- [source]
create table item (id int primary key);
-- [target]
create table item (id int primary key check (id > 1));
-- [maps]
REPERROR (DEFAULT, EXCEPTION)
MAP $S.*, TARGET $T.*;
-- [changes]
insert into item values (1);
-- [stops]
item_id_check.*MAPEXCEPTION
