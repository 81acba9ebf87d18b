-- Rows of 200 columns, half numbers and half text: an insert and an update of two columns.
-- [count]
scaled(60000)
-- [both]
select format('create table wide (id int primary key, %s)',
    string_agg(format('n%1$s int default %1$s, t%1$s text default %2$L', i, 'value ' || i), ', '))
  from generate_series(1, 100) i \gexec
insert into wide (id) select -i from generate_series(1, 20000) i;
-- [changes]
set synchronous_commit = off;
do $$ declare a int; begin
  for i in 1..scaled(30000) loop
    a = -1 - floor(random() * 20000);
    insert into wide (id) values (i);
    update wide set n50 = i, t50 = md5(i::text) where id = a;
    commit;
  end loop;
end $$;
