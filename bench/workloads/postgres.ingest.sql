-- Event ingest: 100,000 transactions of ten inserts.
-- [count]
scaled(1000000)
-- [both]
create table event (id bigint primary key, kind int, at timestamptz, amount numeric(12,2), note text);
-- [changes]
set synchronous_commit = off;
do $$ begin
  for i in 0..scaled(100000) - 1 loop
    insert into event select g, g % 1000, clock_timestamp(), g % 99999 / 100.0, md5(g::text) || md5((g + 1)::text)
      from generate_series(i * 10, i * 10 + 9) g;
    commit;
  end loop;
end $$;
