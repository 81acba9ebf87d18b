-- sysbench's write-only shape: uniform updates, deletes and inserts on a table with a second index.
-- [count]
scaled(300000)
-- [both]
create table sb (id int primary key, k int, c char(120), pad char(60));
insert into sb select i, i::bigint * 7919 % 500000, repeat(md5(i::text), 3), md5(i::text) from generate_series(1, 500000) i;
create index on sb (k);
-- [changes]
set synchronous_commit = off;
do $$ declare a int; b int; x int; begin
  for i in 1..scaled(75000) loop
    a = 1 + floor(random() * 500000); b = 1 + floor(random() * 500000); x = 1 + floor(random() * 500000);
    update sb set k = k + 1 where id = a;
    update sb set c = repeat(md5((-i)::text), 3) where id = b;
    delete from sb where id = x;
    insert into sb values (x, a, repeat(md5(x::text), 3), md5(i::text));
    commit;
  end loop;
end $$;
