//! Each submission is a `tracing` span with its operation, its device and its route.

use std::sync::{Arc, Mutex};

use syclone::{Buffer, Device, Layout, Queue, Route, blas};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata, Subscriber};

/// Writes down every field that it is given.
#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl tracing::field::Visit for Log {
    fn record_debug(&mut self, field: &tracing::field::Field, value: &dyn std::fmt::Debug) {
        self.0.lock().unwrap().push(format!("{field}={value:?}"));
    }
}

impl Subscriber for Log {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target() == "syclone"
    }

    fn new_span(&self, span: &Attributes<'_>) -> Id {
        span.record(&mut self.clone());
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, values: &Record<'_>) {
        values.record(&mut self.clone());
    }

    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn spans_name_the_operation_and_its_route() -> syclone::Result<()> {
    let (queue, log) = (Queue::new(&Device::host())?, Log::default());
    let mut x = Buffer::from_slice(&queue, &[1.0f32; 4])?;
    tracing::subscriber::with_default(log.clone(), || {
        blas::scal(&queue, 2.0, &mut x)?;
        blas::imatcopy(&queue, 1.0, blas::Rearrangement::new([2, 2], Layout::RowMajor).t(), &mut x)
    })?;
    let expected = r#"operation="scal" device="host" route=Native operation="imatcopy" device="host" route=Composed"#;
    assert_eq!(log.0.lock().unwrap().join(" "), expected);
    assert_eq!(queue.last_route()?, Route::Composed);
    Ok(())
}
