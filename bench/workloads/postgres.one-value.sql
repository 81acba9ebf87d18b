-- One value of 200 MB. Its figures are the time and the memory.
-- [count]
1
-- [both]
create table document (id int primary key, body text);
alter table document alter body set storage external;
-- [changes]
insert into document select 1, string_agg(repeat(md5(i::text), 32), '') from generate_series(1, scaled(204800)) i;
