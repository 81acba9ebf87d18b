-- case: rows-are-found-whatever-stands-in-for-a-key
-- [both]
create table spot (at point, doc json, weight float, raw blob, flags bit(3), size enum('s', 'l'), code binary(3));
create table badge (code int unique, n int);
insert into spot values (point(1, 2), '{"a": 1}', 0.1, 0x00, 5, 's', 0x61), (point(1, 2), '{"a": 1}', 0.1, 0x00, 5, 's', 0x61),
  (point(2, 1), '{"a": 1}', 0.1, 0x00, 5, 's', 0x61), (point(1, 2), '{"a": 1}', 0.1, 0x0000, 5, 's', 0x61), (null, null, null, null, null, null, null);
insert into badge values (null, 1), (null, 2), (1, 3);
-- [changes]
delete from spot where st_x(at) = 2;
update spot set weight = 0.3 where length(raw) = 1 limit 1;
update spot set size = 'l' where at is null;
update badge set n = 9 where n = 2;
delete from badge where n = 1;

-- case: unique-values-and-references-go-round
-- [both]
create table hen (id int primary key, egg int, code varchar(9) unique);
create table egg (id int primary key, hen int, elder int, foreign key (hen) references hen (id), foreign key (elder) references egg (id));
alter table hen add foreign key (egg) references egg (id);
insert into hen values (1, null, 'a'), (2, null, 'b');
-- [changes]
insert into egg values (9, 1, null), (8, 2, 9);
insert into hen values (3, 8, 'c');
insert into egg values (7, 3, 8);
update hen set code = 'x' where id = 1;
update hen set code = 'A', egg = 7 where id = 2;
update hen set code = 'B', egg = 7 where id = 1;

-- case: a-row-in-the-way-on-a-second-index-is-not-replaced
-- [both]
create table member (id int primary key, email varchar(9) unique);
insert into member values (1, 'a'), (2, 'b');
-- [target]
insert into member values (7, 'c');
-- [changes]
update member set email = if(id = 1, 'c', 'd');
-- [stops]
member.*id = 1
-- [query]
select * from member order by id
-- [expect]
1|a
2|b
7|c

-- case: an-enum-value-that-is-none-of-its-labels-stops
-- [both]
create table shirt (id int primary key, size enum('s', 'l'));
-- [changes]
set sql_mode = '';
insert into shirt values (7, 'no such');
-- [stops]
shirt.*id = 7.*size

-- case: under-conflict-rules-a-new-row-is-not-taken-for-the-one-whose-key-it-gets
-- [both]
create table stock (id int primary key, n int);
insert into stock values (1, 1);
-- [source]
create table item (id int primary key, note text);
insert into item values (1, 'old');
-- [target]
create table item (id int, note text);
insert into item values (1, 'old');
-- [maps]
MAP $S.stock, TARGET $T.stock, RESOLVECONFLICT (UPDATEROWEXISTS, (DEFAULT, OVERWRITE));
MAP $S.item, TARGET $T.item, KEYCOLS (id);
MAP $S.done, TARGET $T.done;
-- [changes]
update stock set n = 2;
update item set id = 2;
insert into item values (1, 'new');

-- case: defaults-that-show-create-garbles-arrive
-- [replicate]
create table v (id int primary key, icon varchar(9) default '👍', raw binary(2) not null default x'ff00', ask char(2) charset latin1 default 'é?');
insert into v (id) values (1);
-- [changes]
insert into v (id) values (2);
-- [query]
select hex(default(icon)), hex(default(raw)), hex(default(ask)) from v where id = 2
-- [expect]
F09F918D|FF00|E93F
