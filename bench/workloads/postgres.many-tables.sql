-- 1,000 tables, touched evenly by transactions of an insert and an update.
-- [count]
scaled(200000)
-- [both]
select format('create table t%s (id int primary key, n int, note text)', i) from generate_series(0, 999) i \gexec
select format('insert into t%s select -g, 0, md5(g::text) from generate_series(1, 100) g', i) from generate_series(0, 999) i \gexec
-- [changes]
set synchronous_commit = off;
do $$ begin
  for i in 1..scaled(100000) loop
    execute format('insert into t%s values ($1, 0, md5($1::text))', i % 1000) using i;
    execute format('update t%s set n = n + 1 where id = $1', i * 7 % 1000) using -1 - floor(random() * 100)::int;
    commit;
  end loop;
end $$;
