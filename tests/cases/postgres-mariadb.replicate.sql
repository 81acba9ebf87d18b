-- case: many-short-texts-fit-a-page
-- [replicate]
do $$ begin
  execute (select 'create table wide (id int primary key, ' || string_agg('c' || n || ' varchar(50)', ', ') || ')'
           from generate_series(1, 90) n);
end $$;
insert into wide (id, c1) values (1, 'a');
-- [changes]
update wide set c90 = 'b';
-- [query]
select c1, c90 from wide
-- [expect]
a|b
