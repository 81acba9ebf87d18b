-- The TPC-B shape: transactions of three updates and one insert.
-- [count]
scaled(400000)
-- [repeat]
scaled(100000)
-- [both]
create table account (id integer primary key, balance int, filler text);
create table teller (id integer primary key, balance int, filler text);
create table branch (id integer primary key, balance int, filler text);
create table history (account int, delta int, at text);
with recursive series (i) as (select 0 union all select i + 1 from series limit 100000)
  insert into account select i, 0, format('%84s', '') from series;
insert into teller select * from account where id < 100;
insert into branch select * from account where id < 10;
-- [changes]
begin immediate;
update account set balance = balance + ?1 where id = ?1 * 7919 % 100000;
update teller set balance = balance + ?1 where id = ?1 % 100;
update branch set balance = balance + ?1 where id = ?1 % 10;
insert into history values (?1 * 7919 % 100000, ?1, datetime());
commit;
