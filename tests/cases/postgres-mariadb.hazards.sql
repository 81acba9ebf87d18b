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

-- case: a-uuid-fits-sixteen-bytes
-- [source]
create table v (id uuid primary key, n int);
-- [target]
create table v (id binary(16) primary key, n int);
-- [changes]
insert into v values ('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a00', 1);
-- [query]
select hex(id), n from v
-- [expect]
A0EEBC999C0B4EF8BB6D6BB9BD380A00|1

-- case: a-not-null-that-is-not-valid-does-not-cross
-- [since]
18, because a NOT NULL could not be NOT VALID before.
-- [replicate]
create table v (id int primary key, n int);
insert into v values (1, null);
alter table v add constraint has_n not null n not valid;
-- [changes]
insert into v values (2, 2);
-- [query]
select count(*), count(n) from v
-- [expect]
2|1
