-- 64 partitions: an insert, an update, and a row that moves to another, which is a delete and an insert.
-- [count]
scaled(240000)
-- [both]
create table sale (id int primary key, n int, note text) partition by hash (id);
select format('create table sale_%1$s partition of sale for values with (modulus 64, remainder %1$s)', i)
  from generate_series(0, 63) i \gexec
insert into sale select i, 0, md5(i::text) from generate_series(1, 200000) i;
-- [changes]
set synchronous_commit = off;
do $$ declare a int; begin
  for i in 1..scaled(60000) loop
    a = i + floor(random() * 200000);
    insert into sale values (i + 200000, 0, md5(i::text));
    update sale set n = n + 1 where id = a;
    update sale set id = -i where id = i;
    commit;
  end loop;
end $$;
