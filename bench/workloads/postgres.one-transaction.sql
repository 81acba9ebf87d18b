-- One transaction of 10 million rows, which must arrive in bounded memory.
-- [count]
scaled(10000000)
-- [both]
create table event (id bigint primary key, kind int, note text);
-- [changes]
insert into event select i, i % 1000, md5(i::text) from generate_series(1, scaled(10000000)) i;
