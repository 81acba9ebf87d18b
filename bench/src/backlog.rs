//! One backlog on a PostgreSQL source, drained first by a subscription and then by OpenGG, each into
//! a server of its own. The clock runs from the command that starts them to the last row's arrival.

use std::time::Duration;

use ogg_testkit::{
    Database, ExtractGroup, Home, PostgresDatabase, Proxy, ReplicatGroup, assert_same, prepare,
};

use crate::measure::{commit_marker, has_marker, peak_memory, rate, time, wait_until};
use crate::native::{self, Subscription};
use crate::workload::Work;

pub fn drain(work: &Work) -> String {
    let [source, ours, theirs] = [(); 3].map(|()| native::database());
    for database in [&source, &ours, &theirs] {
        prepare(&[database], &work.schema);
        native::settle(database);
    }

    // Each crosses the distance where it must: the subscription to read, and Replicat to write.
    let (to_source, to_ours) = (Link::to(&source, work), Link::to(&ours, work));

    let home = Home::start();
    ExtractGroup::of(&source).add(&home);
    ReplicatGroup { login: to_ours.url, ..ReplicatGroup::of(&source, &ours) }.add(&home);
    let subscription = Subscription::create(&source, &to_source.url, &theirs);

    source.run(&work.changes.repeat(work.repeat as usize));
    commit_marker(&source);

    let native = time_arrival(&theirs, || subscription.start(), || subscription.errors());
    subscription.remove();
    assert_same(&source, &theirs);
    drop(theirs);

    let own = time_arrival(&ours, || drop(home.ggsci("START ER *")), || home.errors());
    let memory = peak_memory(&home);
    assert_same(&source, &ours);

    format!(
        "{:.2}x   OpenGG {}, {memory}; native {}",
        native.div_duration_f64(own),
        rate(work.count, own),
        rate(work.count, native)
    )
}

pub fn time_arrival(
    target: &dyn Database,
    start: impl FnOnce(),
    errors: impl Fn() -> String,
) -> Duration {
    let mut poller = target.session();
    assert!(!has_marker(&mut *poller));

    time(|| {
        start();
        wait_until(|| has_marker(&mut *poller), errors);
    })
}

/// The way to a database: direct, or through a delay if the workload has one.
struct Link {
    url: String,
    _proxy: Option<Proxy>,
}

impl Link {
    fn to(database: &PostgresDatabase, work: &Work) -> Self {
        let round_trip = work.round_trip_ms.map(Duration::from_millis);
        let proxy = round_trip.map(|delay| Proxy::distant(database.server().port(), delay));
        let url = proxy.as_ref().map_or_else(|| database.url(), |it| database.url_through(it));

        Self { url, _proxy: proxy }
    }
}
