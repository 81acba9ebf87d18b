-- Updates in a table of 5,000 rows that has no key and no index.
-- [count]
scaled(20000)
-- [both]
create table reading (sensor int, value int, note text);
alter table reading replica identity full;
insert into reading select i, 0, md5(i::text) from generate_series(1, 5000) i;
-- [changes]
set synchronous_commit = off;
do $$ declare a int; begin
  for i in 1..scaled(2000) loop
    a = floor(random() * 500);
    update reading set value = value + 1 where sensor % 500 = a;
    commit;
  end loop;
end $$;
