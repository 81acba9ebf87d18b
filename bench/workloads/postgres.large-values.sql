-- Values of 100 kB that do not compress: an insert, and an update that leaves the value alone.
-- [count]
scaled(6000)
-- [both]
create table document (id int primary key, views int, body bytea);
alter table document alter body set storage external;
-- [changes]
set synchronous_commit = off;
do $$ declare a int; noise bytea = (select string_agg(sha256(int4send(g)), '') from generate_series(1, 3200) g); begin
  for i in 1..scaled(3000) loop
    a = 1 + floor(random() * i);
    insert into document values (i, 0, int4send(i) || noise);
    update document set views = views + 1 where id = a;
    commit;
  end loop;
end $$;
