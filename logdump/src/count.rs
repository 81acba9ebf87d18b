//! COUNT, which sums up the records from the current place to the end of the file.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Formatter};
use std::num::NonZeroU32;
use std::path::Path;

use foldhash::HashMap;
use ogg_core::names::TableName;
use ogg_core::position::Rba;
use ogg_core::time::Timestamp;
use ogg_core::trail::Record;
use ogg_params::Cursor;
use ogg_prompt::Failure;
use serde_json::{Map, Value, json};

use crate::item::{Item, RecordType};
use crate::output::Output;
use crate::session::Session;
use crate::walker::Step;
use crate::{arguments, text};

#[derive(Default)]
struct Request {
    start: Option<Timestamp>,
    end: Option<Timestamp>,
    interval_micros: Option<i64>,
    detail: bool,
}

impl Request {
    fn read(cursor: &mut Cursor<'_>) -> Result<Self, Failure> {
        const OPTIONS: &[&str] = &["DETAIL", "START", "STARTTIME", "END", "ENDTIME", "INTERVAL"];
        let mut request = Self::default();

        while let Some(option) = cursor.option(OPTIONS)? {
            match option {
                "DETAIL" => request.detail = true,
                "START" | "STARTTIME" => request.start = Some(arguments::time(cursor)?),
                "END" | "ENDTIME" => request.end = Some(arguments::time(cursor)?),
                _ => {
                    let minutes: NonZeroU32 = cursor.number("a number of minutes")?;
                    request.interval_micros = Some(i64::from(minutes.get()) * 60_000_000);
                }
            }
        }
        cursor.finish()?;
        Ok(request)
    }

    fn covers(&self, time: Option<Timestamp>) -> bool {
        self.start.is_none_or(|start| time.is_some_and(|time| time >= start))
            && self.end.is_none_or(|end| time.is_some_and(|time| time <= end))
    }
}

#[derive(Default)]
struct Tally {
    records: u64,
    bytes: u64,
    /// In the order of `RecordType::ALL`.
    by_type: [u64; RecordType::ALL.len()],
    before_images: u64,
    after_images: u64,
}

impl Tally {
    #[inline]
    fn add(&mut self, item: &Item<'_>, kind: RecordType) {
        self.records += 1;
        self.bytes += item.body().len() as u64;

        if let Some(index) = RecordType::ALL.iter().position(|known| *known == kind) {
            self.by_type[index] += 1;
        }
        if let Record::Row(row) = &item.record {
            self.before_images += u64::from(!row.before.is_empty());
            self.after_images += u64::from(!row.after.is_empty());
        }
    }

    fn types(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let names = RecordType::ALL.map(RecordType::name);
        names.into_iter().zip(self.by_type).filter(|(_, count)| *count > 0)
    }

    fn document(&self) -> Value {
        let types: Map<_, _> = self.types().map(|(name, n)| (name.to_owned(), n.into())).collect();

        json!({
            "records": self.records,
            "bytes": self.bytes,
            "types": types,
            "before_images": self.before_images,
            "after_images": self.after_images,
        })
    }
}

impl Display for Tally {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let average = self.bytes.checked_div(self.records).unwrap_or(0);
        let sizes = [("Total Data Bytes", self.bytes), ("  Avg Bytes/Record", average)];
        let images = [("Before Images", self.before_images), ("After Images", self.after_images)];

        (sizes.into_iter().chain(self.types()).chain(images))
            .try_for_each(|(label, count)| writeln!(f, "{label:<22}{count:>12}"))
    }
}

struct Counts<'a> {
    file: &'a Path,
    from: Rba,
    total: Tally,
    tables: BTreeMap<TableName, Tally>,
    /// By the time at which each starts.
    intervals: BTreeMap<Timestamp, Tally>,
}

impl Counts<'_> {
    fn document(&self) -> Value {
        let mut document = self.total.document();
        document["file"] = json!(self.file.display().to_string());
        document["from_rba"] = json!(self.from);

        for (table, tally) in &self.tables {
            document["tables"][table.to_string()] = tally.document();
        }
        for (start, tally) in &self.intervals {
            document["intervals"][crate::json::time(*start).unwrap_or_default()] = tally.document();
        }
        document
    }
}

impl Display for Counts<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.from > Rba(0) {
            writeln!(f, "** Count begins at RBA {}", self.from)?;
        }
        for (start, Tally { records, bytes, .. }) in &self.intervals {
            let start = text::time(Some(*start));
            writeln!(f, "Interval from {start}: {records} records, {bytes} bytes")?;
        }
        writeln!(f, "LogTrail {} has {} records", self.file.display(), self.total.records)?;
        write!(f, "{}", self.total)?;

        for (table, tally) in &self.tables {
            write!(f, "\n{} has {} records\n{tally}", text::plain(table), tally.records)?;
        }
        Ok(())
    }
}

pub fn command(
    session: &mut Session,
    cursor: &mut Cursor<'_>,
    output: &mut Output<'_>,
) -> Result<(), Failure> {
    let request = Request::read(cursor)?;
    let (place, _, filter) = session.reading()?;
    let walker = place.forward()?;
    let (file, from) = (walker.path().to_owned(), walker.rba());

    let mut total = Tally::default();
    let mut tables = HashMap::<TableName, Tally>::default();
    let mut intervals = BTreeMap::<Timestamp, Tally>::new();

    loop {
        output.check_attention()?;

        // Matched by reference: with small records, moving each one out slows the count.
        let step = walker.step();
        let item = match step {
            Ok(Step::Record(ref item)) => item,
            Ok(Step::Gap(gap)) => {
                output.gap(&file, gap)?;
                continue;
            }
            Ok(Step::End) => break,
            Err(error) => return Err(error.into()),
        };
        if !request.covers(item.time()) || !filter.passes(item) {
            continue;
        }
        let kind = item.record_type();
        total.add(item, kind);

        if request.detail && item.is_change() {
            for name in item.table_ids().iter().filter_map(|&id| item.table_name(id)) {
                match tables.get_mut(name) {
                    Some(tally) => tally.add(item, kind),
                    None => tables.entry(name.clone()).or_default().add(item, kind),
                }
            }
        }
        if let (Some(length), Some(Timestamp(time))) = (request.interval_micros, item.time()) {
            let start = Timestamp(time.saturating_sub(time.rem_euclid(length)));
            intervals.entry(start).or_default().add(item, kind);
        }
    }

    let tables = tables.into_iter().collect();
    let counts = Counts { file: &file, from, total, tables, intervals };
    output.reply(&counts, || counts.document())
}
