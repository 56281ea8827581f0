//! A `tracing` span for each submission, and with the `nvtx` feature an NVTX range.

use super::Route;
use crate::backend::Session;

pub(super) struct Trace {
    span: Option<tracing::span::EnteredSpan>,
    #[cfg(feature = "nvtx")]
    _range: nvtx::LocalRange,
}

impl Trace {
    #[inline]
    pub fn enter(operation: &'static str, session: &dyn Session) -> Self {
        #[cold]
        fn span(operation: &'static str, session: &dyn Session) -> tracing::span::EnteredSpan {
            let (device, route) = (session.info().selector(), tracing::field::Empty);
            tracing::debug_span!(target: "syclone", "submit", operation, device, route).entered()
        }
        let wanted = tracing::level_filters::LevelFilter::current() >= tracing::Level::DEBUG;
        Self {
            span: wanted.then(|| span(operation, session)),
            #[cfg(feature = "nvtx")]
            _range: nvtx::LocalRange::new(nvtx::Str::from_str_lossy(operation)),
        }
    }

    #[inline]
    pub fn took(&self, route: Route) {
        if let Some(span) = &self.span {
            span.record("route", tracing::field::debug(route));
        }
    }
}
