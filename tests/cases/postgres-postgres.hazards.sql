-- case: money-is-read-and-written-in-one-locale
-- [both]
create table price (amount money);
-- [source]
alter database source set lc_monetary = 'POSIX';
-- [target]
alter database target set lc_monetary = 'POSIX';
alter table price add locale text default current_setting('lc_monetary');
-- [changes]
insert into price values (-1234.5);
-- [query]
select amount::numeric, locale from price
-- [expect]
-1234.50|C

-- case: a-table-that-is-attached-with-its-rows-stops
-- [both]
create table sale (id int primary key) partition by list (id);
create table sale_1 partition of sale for values in (1);
-- [changes]
create table sale_2 (id int primary key);
insert into sale_2 values (2);
alter table sale attach partition sale_2 for values in (2);
-- [stops]
sale_2.*written before Extract found it
