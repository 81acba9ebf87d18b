-- Event ingest: transactions of ten inserts, into a table with a unique column.
-- [count]
scaled(500000)
-- [repeat]
scaled(50000)
-- [both]
create table event (id integer primary key, code text unique, at text, amount real, note text);
-- [changes]
insert into event select ?1 * 10 + column1, format('%09d-%d', ?1, column1), datetime(), ?1 / 100.0, hex(randomblob(32))
  from (values (0), (1), (2), (3), (4), (5), (6), (7), (8), (9));
