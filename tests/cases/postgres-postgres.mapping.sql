-- case: colmap-and-functions
-- [source]
create table person (id int primary key, first text, last text, sex char(1), cents int, born text);
-- [target]
create table customer (id int primary key, name text, initials text, title text, amount numeric(8,2), size text, born date);
-- [maps]
MAP $S.done, TARGET $T.done;
MAP $S.person, TARGET $T.customer, COLMAP (USEDEFAULTS,
  name = @STRCAT(first, ' ', last),
  initials = @STRUP(@STRCAT(@STREXT(first, 1, 1), @STREXT(last, 1, 1))),
  title = @CASE(sex, 'f', 'Ms', 'm', 'Mr', 'Mx'),
  amount = @COMPUTE(cents * 0.01),
  size = @IF(cents > 1000, 'large', 'small'),
  born = @DATE('YYYY-MM-DD', 'DD.MM.YYYY', born));
-- [changes]
insert into person values (1, 'élan', 'o''neil', 'f', 1999, '03.02.1990'), (2, 'kim', 'lee', 'x', 7, '31.12.2001');
-- [query]
select * from customer order by id
-- [expect]
1|élan o'neil|ÉO|Ms|19.99|large|1990-02-03
2|kim lee|KL|Mx|0.07|small|2001-12-31

-- case: filters-and-one-source-to-two-targets
-- [source]
create table sale (id int primary key, region text, amount int);
alter table sale replica identity full;
-- [target]
create table north (id int primary key, region text, amount int);
create table large (id int primary key, region text, amount int);
-- [maps]
map $S.done target $T.done;
map $S.sale target $T.north where (region = 'N');
map $S.sale, target $T.large, filter (amount >= 100 AND @STREQ(region, 'X') = 0);
-- [changes]
insert into sale values (1, 'N', 5), (2, 'S', 500), (3, 'N', 100), (4, 'X', 900), (5, 'N', 200);
delete from sale where id = 5;
-- [query]
select (select array_agg(id order by id) from north), (select array_agg(id order by id) from large)
-- [expect]
{1,3}|{2,3}

-- case: a-filter-on-a-column-that-is-not-logged-stops
-- [both]
create table sale (id int primary key, region text);
insert into sale values (1, 'N');
-- [maps]
MAP $S.done, TARGET $T.done;
MAP $S.sale, TARGET $T.sale, WHERE (region = 'N');
-- [changes]
delete from sale;
-- [stops]
region.*TRANDATA

-- case: a-history-table-through-a-macro
-- [source]
create table item (id int primary key, n int);
alter table item replica identity full;
-- [target]
create table item_history (seq serial, id int, n int, was int, op text);
-- [maps]
MACRO #history
PARAMS (#from, #to)
BEGIN
MAP #from, TARGET #to, INSERTALLRECORDS,
  COLMAP (USEDEFAULTS, was = @BEFORE(n), op = @GETENV('GGHEADER', 'OPTYPE'))
END;
MAP $S.done, TARGET $T.done;
#history($S.item, $T.item_history);
-- [changes]
insert into item values (1, 10);
update item set n = 20;
delete from item;
-- [query]
select n, case when op like '%UPDATE' then 'from ' || was else op end from item_history order by seq
-- [expect]
10|INSERT
20|from 10
20|DELETE

-- case: switches-hold-for-the-maps-after-them
-- [both]
create table live (id int primary key);
create table archive (id int primary key);
create table scratch (id int primary key);
-- [maps]
MAPEXCLUDE $S.scr*
IGNOREDELETES
MAP $S.archive, TARGET $T.archive;
GETDELETES
MAP $S.live, TARGET $T.live;
MAP $S.s*, TARGET $T.*;
MAP $S.done, TARGET $T.done;
-- [changes]
insert into live values (1); insert into archive values (1); insert into scratch values (1);
delete from live; delete from archive;
-- [query]
select (select count(*) from live), (select count(*) from archive), (select count(*) from scratch)
-- [expect]
0|1|0

-- case: results-suit-the-columns-that-sites-give-them
-- [source]
create table reading (id int primary key, taken text, n int);
-- [target]
create table reading (id int primary key, month int, share float8, day date, committed timestamp(0));
-- [maps]
MAP $S.done, TARGET $T.done;
MAP $S.reading, TARGET $T.reading, COLMAP (USEDEFAULTS,
  month = @DATE ('MM', 'YYYY-MM-DD', taken),
  share = @COMPUTE (n / 7),
  day = @DATENOW (),
  committed = @GETENV ('GGHEADER', 'COMMITTIMESTAMP'));
-- [changes]
insert into reading values (1, '2020-03-04', 6);
-- [query]
select month, share, day - committed::date between 0 and 1 from reading
-- [expect]
3|0.8571428571428571|t

-- case: wildcards-work-in-quotes
-- [both]
create table "Order" (id int primary key);
create table "OrderDraft" (id int primary key);
create table "Why?" (id int primary key);
create table "Whys" (id int primary key);
-- [maps]
MAPEXCLUDE $S."*Draft"
MAP $S."Ord*", TARGET $T."*";
MAP $S."Why\?", TARGET $T.*;
MAP $S.done, TARGET $T.done;
-- [changes]
insert into "Order" values (1); insert into "OrderDraft" values (2);
insert into "Why?" values (3); insert into "Whys" values (4);
-- [query]
table "Order" union all table "OrderDraft" union all table "Why?" union all table "Whys" order by 1
-- [expect]
1
3

-- case: one-wildcard-twice-shares-the-changes
-- [both]
create table item (id int primary key, n int);
-- [maps]
IGNOREUPDATES
MAP $S.*, TARGET $T.*;
GETUPDATES
IGNOREINSERTS
IGNOREDELETES
MAP $S.*, TARGET $T.*, FILTER (@RANGE (1, 2));
MAP $S.*, TARGET $T.*, FILTER (@RANGE (2, 2));
-- [changes]
insert into item select n, n from generate_series(1, 20) n;
update item set n = 3;
delete from item where id = 1;
