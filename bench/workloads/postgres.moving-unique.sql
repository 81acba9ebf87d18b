-- Two rows swap the values of a unique column, by way of NULL.
-- [count]
scaled(150000)
-- [both]
create table seat (id int primary key, holder int unique, note text);
insert into seat select i, i, md5(i::text) from generate_series(1, 100000) i;
-- [changes]
set synchronous_commit = off;
do $$ declare a int; b int; x int; y int; begin
  for i in 1..scaled(50000) loop
    a = 1 + floor(random() * 50000); b = 50001 + floor(random() * 50000);
    select holder into x from seat where id = a;
    select holder into y from seat where id = b;
    update seat set holder = null where id = a;
    update seat set holder = x where id = b;
    update seat set holder = y where id = a;
    commit;
  end loop;
end $$;
