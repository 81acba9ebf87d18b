-- Event ingest: transactions of ten inserts.
-- [count]
scaled(500000)
-- [both]
create table event (id bigint primary key, kind int, at datetime(6), amount decimal(12,2), note varchar(80));
-- [changes]
delimiter //
begin not atomic
  for i in 1..scaled(50000) do
    insert into event select i * 10 + seq, seq, sysdate(6), i / 100, concat(md5(i), md5(seq)) from seq_0_to_9;
  end for;
end //
