-- case: rows-differ-only-in-storage-class-or-collation
-- [both]
create table mixed (v, word text collate nocase);
create table loose (id text primary key, n int);
insert into mixed values (1, 'a'), (1.0, 'a'), ('1', 'a'), (x'31', 'a'), (1, 'A');
insert into loose values (null, 1), (null, 2), (null, 2);
-- [changes]
delete from mixed where typeof(v) = 'real';
update mixed set v = 2 where word = 'A' collate binary;
update loose set n = 3 where rowid = 3;
delete from loose where n = 1;

-- case: references-form-a-cycle
-- [both]
create table hen (id integer primary key, egg int references egg (id));
create table egg (id integer primary key, hen int references hen (id) on delete cascade, elder int references egg (id));
-- [changes]
pragma foreign_keys = on;
insert into hen values (1, null), (2, null);
insert into egg values (9, 1, null), (8, 1, 9), (7, 2, null);
update hen set egg = 8 where id = 1;
delete from hen where id = 2;
