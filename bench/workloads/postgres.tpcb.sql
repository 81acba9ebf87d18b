-- pgbench's TPC-B shape at scale 10: 100,000 transactions of three updates and one insert.
-- [count]
scaled(400000)
-- [both]
create table account (id int primary key, branch int, balance int, filler char(84));
create table teller (id int primary key, branch int, balance int, filler char(84));
create table branch (id int primary key, balance int, filler char(88));
create table history (teller int, branch int, account int, delta int, at timestamp, filler char(22));
insert into account select i, i / 100000 + 1, 0, '' from generate_series(1, 1000000) i;
insert into teller select i, i / 10 + 1, 0 from generate_series(1, 100) i;
insert into branch select i, 0 from generate_series(1, 10) i;
-- [changes]
set synchronous_commit = off;
do $$ declare a int; t int; b int; d int; begin
  for i in 1..scaled(100000) loop
    a = 1 + floor(random() * 1000000); t = 1 + floor(random() * 100);
    b = 1 + floor(random() * 10); d = floor(random() * 10000) - 5000;
    update account set balance = balance + d where id = a;
    update teller set balance = balance + d where id = t;
    update branch set balance = balance + d where id = b;
    insert into history values (t, b, a, d, clock_timestamp());
    commit;
  end loop;
end $$;
