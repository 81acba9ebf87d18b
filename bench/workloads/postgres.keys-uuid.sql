-- An insert, an update and a delete by a UUID key, in a table of 200,000 rows.
-- [count]
scaled(240000)
-- [both]
create table entry (id uuid primary key, n int, note text);
insert into entry select md5(i::text)::uuid, 0, md5(i::text) from generate_series(1, 200000) i;
-- [changes]
set synchronous_commit = off;
do $$ declare a int; b int; begin
  for i in 1..scaled(80000) loop
    a = i + 200000; b = i + floor(random() * 200000);
    insert into entry values (md5(a::text)::uuid, 0, md5(a::text));
    update entry set n = n + 1 where id = md5(b::text)::uuid;
    delete from entry where id = md5(i::text)::uuid;
    commit;
  end loop;
end $$;
