-- case: keys-that-are-equal-on-the-target-alone-take-turns
-- [both]
create table word (name varchar(9) primary key, n int);
insert into word values ('a', 0), ('b', 0);
-- [changes]
delete from word where name = 'a';
insert into word values ('A', 1);
update word set name = 'b ' where name = 'b';
update word set name = 'B', n = 2 where name = 'b ';
-- [query]
select concat('[', name, ']'), n from word order by n
-- [expect]
[A]|1
[B]|2

-- case: a-key-does-not-find-a-row-that-only-compares-equal
-- [both]
create table word (name varchar(9) primary key, n int);
insert into word values ('a', 0);
-- [changes]
insert into word values ('A', 1);
update word set n = 2 where name = 'A';
delete from word where name = 'A';
update word set n = 3;
-- [query]
select * from word
-- [expect]
a|3
