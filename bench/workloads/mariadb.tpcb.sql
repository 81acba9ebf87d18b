-- The TPC-B shape: transactions of three updates and one insert.
-- [count]
scaled(200000)
-- [both]
create table account (id int primary key, branch int, balance int, filler char(84));
create table teller (id int primary key, branch int, balance int, filler char(84));
create table branch (id int primary key, balance int, filler char(88));
create table history (teller int, branch int, account int, delta int, at datetime(6), filler char(22));
insert into account select seq, seq div 100000 + 1, 0, '' from seq_1_to_500000;
insert into teller select seq, seq div 10 + 1, 0, null from seq_1_to_100;
insert into branch select seq, 0, null from seq_1_to_10;
-- [changes]
delimiter //
begin not atomic
  declare a, t, b, d int;
  for i in 1..scaled(50000) do
    set a = 1 + floor(rand() * 500000), t = 1 + floor(rand() * 100), b = 1 + floor(rand() * 10), d = 1 + floor(rand() * 5000);
    start transaction;
    update account set balance = balance + d where id = a;
    update teller set balance = balance + d where id = t;
    update branch set balance = balance + d where id = b;
    insert into history values (t, b, a, d, sysdate(6), null);
    commit;
  end for;
end //
