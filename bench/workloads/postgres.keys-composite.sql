-- An insert, an update and a delete by a key of three columns, in a table of 200,000 rows.
-- [count]
scaled(240000)
-- [both]
create table entry (tenant int, day date, code text, n int, note text, primary key (tenant, day, code));
insert into entry select i % 50, date '2026-01-01' + i % 365, 'c' || i, 0, md5(i::text) from generate_series(1, 200000) i;
-- [changes]
set synchronous_commit = off;
do $$ declare a int; b int; begin
  for i in 1..scaled(80000) loop
    a = i + 200000; b = i + floor(random() * 200000);
    insert into entry values (a % 50, date '2026-01-01' + a % 365, 'c' || a, 0, md5(a::text));
    update entry set n = n + 1 where (tenant, day, code) = (b % 50, date '2026-01-01' + b % 365, 'c' || b);
    delete from entry where (tenant, day, code) = (i % 50, date '2026-01-01' + i % 365, 'c' || i);
    commit;
  end loop;
end $$;
