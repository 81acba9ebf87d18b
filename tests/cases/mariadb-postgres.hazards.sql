-- case: keys-are-equal-on-the-source-alone
-- [both]
create table word (name varchar(9) primary key, n int);
insert into word values ('a', 0), ('b', 0), ('c', 0);
-- [changes]
update word set name = 'A' where name = 'a';
update word set n = 1 where name = 'a';
delete from word where name = 'B';
insert into word values ('B', 2);
update word set name = 'c ', n = 3 where name = 'c';
-- [query]
select '[' || name || ']', n from word order by n
-- [expect]
[A]|1
[B]|2
[c ]|3
