//! Counts the routes that the suite's operations take, from their spans, for `cargo xtask support`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Mutex;

use tracing::field::Field;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

/// By the operation, the device and the route, with tabs between them.
static COUNTS: Mutex<BTreeMap<String, u64>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// The fields of this thread's latest span. Submissions do not nest.
    static FIELDS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

fn note(_: &Field, value: &dyn std::fmt::Debug) {
    FIELDS.with_borrow_mut(|fields| fields.push(format!("{value:?}").replace('"', "")));
}

struct Counter;

impl Subscriber for Counter {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target() == "syclone"
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        FIELDS.take();
        span.record(&mut note);
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, route: &Record<'_>) {
        route.record(&mut note);
        *COUNTS.lock().unwrap().entry(FIELDS.take().join("\t")).or_default() += 1;
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

/// Runs `suite`, and if `SYCLONE_TEST_ROUTES` names a file, appends the counts to it.
pub fn counting<R>(suite: impl FnOnce() -> R) -> R {
    let Some(path) = std::env::var_os("SYCLONE_TEST_ROUTES") else { return suite() };
    tracing::subscriber::set_global_default(Counter).unwrap();
    let conclusion = suite();
    let lines: String = COUNTS.lock().unwrap().iter().map(|(key, count)| format!("{key}\t{count}\n")).collect();
    let file = std::fs::File::options().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(lines.as_bytes())).expect("SYCLONE_TEST_ROUTES cannot be written");
    conclusion
}
