//! Kafka targets, read back by kcat. With `KAFKA_BROKERS`, the tests that need no failure of a broker
//! run on real ones, and then allow no repeat at all.

use std::collections::{BTreeMap, HashMap};

use ogg_testkit::{
    Database, ExtractGroup, Home, Kafka, KafkaRecord, Postgres, Sqlite, assert_matches,
};
use serde_json::Value;

use crate::files::{COUNTER, RESTARTS, add_outlet, churn_under_kills, settle};
use crate::fixtures::start_and_abend;

/// Without the repeats, each of which must have the bytes of the first.
#[track_caller]
fn distinct(kafka: &Kafka, table: &str) -> Vec<KafkaRecord> {
    let (mut records, mut by_id) = (kafka.read(table), HashMap::new());

    records.retain(|record| {
        let id = record.headers.split(',').next().unwrap().to_owned();
        let first = by_id.insert(id, record.clone());

        assert!(first.is_none() || kafka.is_mock(), "a repeat of {record:?}");
        first.inspect(|first| assert_eq!(first, record)).is_none()
    });
    records
}

fn json(record: &KafkaRecord) -> Option<Value> {
    record.value.as_ref().map(|value| serde_json::from_str(value).unwrap())
}

/// For each key, the `field` of each of its records, with `-` for a tombstone.
fn by_key(records: &[KafkaRecord], field: &str) -> String {
    let mut histories = BTreeMap::<_, String>::new();

    for record in records {
        let letter = json(record)
            .map_or("-".to_owned(), |it| it.pointer(field).unwrap().as_str().unwrap().to_owned());
        *histories.entry(record.key.clone().unwrap_or_default()).or_default() += &letter;
    }
    Vec::from_iter(histories.iter().map(|(key, history)| format!("{key} {history}"))).join(", ")
}

fn counter_to(address: &str) -> (Sqlite, Home) {
    let (source, home) = (Sqlite::create("shop"), Home::start());
    source.run(COUNTER);
    ExtractGroup::of(&source).add(&home);

    add_outlet(&home, "rep1", address, "MAP main.*, TARGET *.*;");
    home.ggsci("START EXTRACT ext1");
    (source, home)
}

#[test]
fn every_change_is_there_in_order_for_its_key_though_replicat_is_killed() {
    let (kafka, source) = (Kafka::start(), Postgres::start().create("shop"));
    let home = Home::empty().with_manager(RESTARTS);
    source.run(COUNTER);
    ExtractGroup::of(&source).add(&home);
    add_outlet(&home, "rep1", &kafka.url(), "MAP public.*, TARGET *.*;");

    home.ggsci("START ER *");
    let mut expected = churn_under_kills(&home, &source);
    settle(&home, "rep1");

    let change = |event: Value| {
        let id = event["after"]["id"].as_u64().or(event["before"]["id"].as_u64()).unwrap();
        let n = event["after"]["n"].as_u64().map(|n| n.to_string()).unwrap_or_default();
        format!("{}|{id}|{n}", event["op"].as_str().unwrap())
    };
    let mut found = Vec::from_iter(distinct(&kafka, "counter").iter().filter_map(json).map(change));

    for changes in [&mut expected, &mut found] {
        changes.sort_by_key(|change| change.split('|').nth(1).map(str::to_owned));
    }
    assert!(found == expected, "{} events for {} changes", found.len(), expected.len());
}

#[test]
fn a_restart_goes_on_from_the_checkpoint_in_kafka() {
    let kafka = Kafka::start();
    let (source, home) = counter_to(&kafka.url());
    home.ggsci("START rep1\nSTOP rep1");

    let file =
        home.list("dirchk").into_iter().find(|name| name.to_lowercase().starts_with("rep1."));
    let file = format!("dirchk/{}", file.unwrap());
    let stale = home.read(&file);

    source.run("insert into counter values (1, 1)");
    home.ggsci("START rep1\nWAIT rep1\nSTOP rep1");
    home.write(&file, stale);

    source.run("update counter set n = 2");
    home.ggsci("START rep1\nWAIT rep1");
    assert_eq!(by_key(&kafka.read("counter"), "/op"), r#"{"id":1} cu"#);

    // The mock does not tell a topic's settings, and an empty topic is what retention would leave.
    assert_eq!(home.read("ggserr.log").contains("DescribeConfigs"), kafka.is_mock());
    home.ggsci("STOP rep1");
    let emptied = format!("{}&checkpoint_prefix=emptied", kafka.url());
    home.params("rep1", &format!("REPLICAT rep1\nTARGETDB {emptied}\nMAP main.*, TARGET *.*;"));
    assert_matches("no checkpoint for REP1", &start_and_abend(&home, "rep1"));
}

#[test]
fn replicate_loads_then_streams_what_suits_a_compacted_topic() {
    let (kafka, source, home) = (Kafka::start(), Postgres::start().create("shop"), Home::empty());
    source.run(&format!(
        "{COUNTER}; create table log (note text); insert into counter values (1, 1), (2, 2)"
    ));
    home.ggsci(&format!("REPLICATE feed FROM {} TO {}&schema=true", source.url(), kafka.url()));

    source.run(
        "update counter set id = 3 where id = 1; delete from counter where id = 2;
         insert into log select generate_series(1, 9); truncate log",
    );
    home.ggsci("WAIT feed");

    let mut records = distinct(&kafka, "counter");
    assert!(records.iter().any(|it| it.headers.contains("__debezium.newkey")));

    for key in records.iter_mut().flat_map(|record| &mut record.key) {
        *key = serde_json::from_str::<Value>(key).unwrap()["payload"]["id"].to_string();
    }
    assert_eq!(by_key(&records, "/payload/op"), "1 rd-, 2 rd-, 3 c");

    let (first, others): (Vec<_>, Vec<_>) =
        distinct(&kafka, "log").into_iter().partition(|it| it.partition == 0);
    assert_eq!(by_key(&first, "/payload/op"), " ccccccccct");
    assert!(others.iter().all(|it| json(it).unwrap()["payload"]["op"] == "t"));
    assert!(!kafka.is_mock() || !others.is_empty());
}

#[test]
fn neither_groups_nor_odd_names_are_taken_to_share_a_topic() {
    let (kafka, source, home) = (Kafka::start(), Postgres::start().create("shop"), Home::start());
    source.run("create table 订单 (id int primary key); create table 客户 (id int primary key)");
    ExtractGroup::of(&source).add(&home);

    for (name, address) in [("rep1", kafka.url()), ("rep2", kafka.url() + ".copy")] {
        add_outlet(&home, name, &address, "GETTRUNCATES\nMAP public.*, TARGET *.*;");
    }
    source.run("insert into 订单 values (1); insert into 客户 values (2); truncate 订单");
    home.ggsci("START ER *\nWAIT rep1\nWAIT rep2");

    assert_eq!(by_key(&distinct(&kafka, "_u5ba2_u6237"), "/op"), r#"{"id":2} c"#);
    assert_matches(r#"^ t+, \{"id":1\} c$"#, &by_key(&distinct(&kafka, "_u8ba2_u5355"), "/op"));
}

#[test]
fn a_table_that_would_share_a_topic_is_refused_also_after_a_restart() {
    let (kafka, source, home) = (Kafka::mock(), Postgres::start().create("shop"), Home::start());
    source.run(
        r#"create schema a; create table a."b.c" (id int primary key);
           create schema "a.b"; create table "a.b".c (id int primary key)"#,
    );
    ExtractGroup { tables: "a*.*".into(), ..ExtractGroup::of(&source) }.add(&home);
    add_outlet(&home, "rep1", &format!("kafka://{}", kafka.brokers()), "MAP *.*, TARGET *.*;");

    source.run(r#"insert into a."b.c" values (1)"#);
    home.ggsci("START ER *\nWAIT rep1\nSTOP rep1");

    source.run(r#"insert into "a.b".c values (1)"#);
    let said = start_and_abend(&home, "rep1");
    assert_matches(r#""a\.b"\.c would share topic a\.b\.c with a\."b\.c""#, &said);

    // Rows (2, 1) and (1, 2) would both have the key 2_1.
    source.run(
        "create table a.p (id int, r int, primary key (id, r)) partition by list (r);
         create table a.p1 partition of a.p for values in (1);
         create table a.p2 (r int not null, id int not null);
         alter table a.p attach partition a.p2 for values in (2)",
    );
    home.ggsci(&format!("DBLOGIN SOURCEDB {}\nADD TRANDATA a.p", source.url()));
    let address = kafka.url() + "&format=goldengate";
    add_outlet(&home, "rep2", &address, "MAP a.p, TARGET *.*;");

    source.run("insert into a.p values (2, 1), (1, 2)");
    assert_matches(r"\(r, id\) in different orders", &start_and_abend(&home, "rep2"));
}

#[test]
fn debezium_s_settings_give_its_forms_and_their_names() {
    let (kafka, source, home) = (Kafka::start(), Postgres::start().create("shop"), Home::empty());
    source.run(
        "create table sale (id int primary key, price numeric(9,2), rate numeric, day date, at timestamp);
         insert into sale values (1, 1.28, -0.010, '1970-01-02', '2018-06-20 15:13:16.945104')",
    );
    let settings = "schema=true&decimal.handling.mode=precise&time.precision.mode=adaptive";
    home.ggsci(&format!("REPLICATE feed FROM {} TO {}&{settings}", source.url(), kafka.url()));

    source.run("update sale set id = id");
    home.ggsci("WAIT feed");
    let events = Vec::from_iter(distinct(&kafka, "sale").iter().filter_map(json));
    assert_eq!(events.len(), 2);

    for event in events {
        let expected = serde_json::json!({
            "id": 1, "price": "AIA=", "rate": {"scale": 3, "value": "9g=="},
            "day": 1, "at": 1_529_507_596_945_104_i64,
        });
        assert_eq!(event["payload"]["after"], expected);

        let fields = &event["schema"]["fields"][1]["fields"];
        assert_eq!(
            [1, 2, 3, 4].map(|at| fields[at]["name"].as_str().unwrap()),
            [
                "org.apache.kafka.connect.data.Decimal",
                "io.debezium.data.VariableScaleDecimal",
                "io.debezium.time.Date",
                "io.debezium.time.MicroTimestamp",
            ]
        );
        let parameters = serde_json::json!({"scale": "2", "connect.decimal.precision": "9"});
        assert_eq!(fields[1]["parameters"], parameters);
    }
    source.run("update sale set price = 'NaN'");
    assert_matches("id = 1.*price.*decimal.handling.mode", &home.abends("rfeed"));
}

#[test]
fn a_site_s_handler_files_give_goldengate_s_json() {
    let (kafka, source, home) = (Kafka::start(), Sqlite::create("shop"), Home::start());
    source.run("create table pair (a text not null, b text not null, n int, primary key (a, b))");
    ExtractGroup::of(&source).add(&home);

    home.write(
        "dirprm/kafka.props",
        format!(
            "gg.handlerlist = k\r\ngg.handler.k.type=kafka\r\ngg.handler.k.format=json\r\n\
             gg.handler.k.KafkaProducerConfigFile=producer.properties\r\n\
             gg.handler.k.topicMappingTemplate={}\r\ngg.handler.k.keyMappingTemplate=${{primaryKeys}}\r\n\
             gg.handler.k.format.includePrimaryKeys=true\r\ngg.classpath=dirprm/\r\n",
            kafka.topic_template()
        ),
    );
    home.write(
        "dirprm/producer.properties",
        format!(
            "bootstrap.servers={}\nacks=1\ncompression.type=gzip\nmax.request.size=2000000\n\
             value.serializer=org.apache.kafka.common.serialization.ByteArraySerializer\n",
            kafka.brokers()
        ),
    );
    let handler = "LIBFILE libggjava.so SET property=dirprm/kafka.props";
    add_outlet(&home, "rep1", handler, "MAP main.*, TARGET shop.*;");

    source.run(
        "insert into pair values ('x_y', 'z', 1), ('x', 'y_z', 1);
         update pair set n = 2 where a = 'x'; delete from pair where a = 'x'",
    );
    home.ggsci("START ER *\nWAIT rep1");

    let records = distinct(&kafka, "pair");
    assert_eq!(by_key(&records, "/op_type"), r"x\_y_z I, x_y\_z IUD");
    assert_matches(
        r#"^\{"table":"shop.pair".*"primary_keys":\["a","b"\]"#,
        records[0].value.as_ref().unwrap(),
    );
}

#[test]
fn a_broker_that_is_down_is_waited_for() {
    let kafka = Kafka::mock();
    let (source, home) = counter_to(&kafka.url());

    kafka.take_down();
    source.run("insert into counter values (1, 1)");
    home.ggsci("START rep1");
    home.logs("does not answer.*Trying again");
    kafka.bring_up();
    home.ggsci("WAIT rep1");

    kafka.take_down();
    source.run("update counter set n = 2");
    home.shows("SEND rep1, STATUS", "does not answer");
    kafka.bring_up();
    home.ggsci("WAIT rep1");

    assert_eq!(by_key(&distinct(&kafka, "counter"), "/op"), r#"{"id":1} cu"#);
    assert_eq!(home.errors(), "");
}

#[test]
fn a_record_that_is_too_large_or_a_second_producer_stops_replicat_and_loses_nothing() {
    let kafka = Kafka::mock();
    let (source, home) = counter_to(&format!("{}&message.max.bytes=2000", kafka.url()));

    source.run("insert into counter values (7, hex(zeroblob(2000)))");
    source.run("update counter set n = printf('%.3000c', 'x')");
    assert_matches("id = 7.*too large.*message.max.bytes", &start_and_abend(&home, "rep1"));

    home.params(
        "rep1",
        &format!("REPLICAT rep1\nTARGETDB {}\nMAP main.*, TARGET *.*;", kafka.url()),
    );
    home.ggsci("START rep1\nWAIT rep1");

    kafka.find_next_batch_too_large();
    source.run("insert into counter values (8, 8)");
    assert_matches(r#"key \{"id":8\} is too large"#, &home.abends("rep1"));
    home.ggsci("START rep1\nWAIT rep1");

    kafka.fence_next_commit();
    source.run("insert into counter values (9, 9)");
    assert_matches("shut this producer out", &home.abends("rep1"));
    home.ggsci("START rep1\nWAIT rep1");

    let expected = r#"{"id":7} cu, {"id":8} c, {"id":9} c"#;
    assert_eq!(by_key(&distinct(&kafka, "counter"), "/op"), expected);
}

#[test]
fn a_bad_setting_is_named_and_no_password_is_shown() {
    let (kafka, home) = (Kafka::mock(), Home::start());

    for (settings, expected) in [
        ("lingerr.ms=5", "lingerr.ms"),
        ("sasl.pasword=hunter2", "sasl.pasword"),
        ("tombstone=false", "Did you mean tombstones"),
        ("format=csv", "debezium or goldengate"),
        ("key=${primaryKey}", "cannot be read"),
        ("ssl.truststore.location=ca.jks", "ssl.ca.location"),
        // The mock has no TLS, so this shows only that nothing goes to it in the clear.
        #[cfg(feature = "kafka-tls")]
        ("sasl.username=me&sasl.password=hunter2&sasl.mechanism=SCRAM-SHA-512", "sasl_ssl://"),
        #[cfg(not(feature = "kafka-tls"))]
        ("sasl.username=me&sasl.password=hunter2", "--features kafka-tls"),
    ] {
        let address = format!("{}&{settings}", kafka.url());
        home.params("rep1", &format!("REPLICAT rep1\nTARGETDB {address}\nMAP a.*, TARGET *.*;"));

        let said = home.ggsci_fails("CHECKPARAMS dirprm/rep1.prm");
        assert!(said.contains(expected) && !said.contains("hunter2"), "{said}");
    }
}
