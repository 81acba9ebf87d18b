-- An order of three lines arrives, its customer is updated, and an old order goes with a cascade.
-- [count]
scaled(270000)
-- [both]
create table customer (id int primary key, orders int);
create table purchase (id int primary key, customer int references customer, at timestamptz);
create table line (purchase int references purchase on delete cascade, n int, amount numeric(12,2), primary key (purchase, n));
insert into customer select i, 0 from generate_series(0, 9999) i;
insert into purchase select i, i % 10000, '2026-01-01' from generate_series(1, 50000) i;
insert into line select i, n, n from generate_series(1, 50000) i, generate_series(1, 3) n;
-- [changes]
set synchronous_commit = off;
do $$ declare a int; begin
  for i in 1..scaled(30000) loop
    a = floor(random() * 10000);
    insert into purchase values (i + 50000, a, clock_timestamp());
    insert into line select i + 50000, n, n from generate_series(1, 3) n;
    update customer set orders = orders + 1 where id = a;
    delete from purchase where id = i;
    commit;
  end loop;
end $$;
