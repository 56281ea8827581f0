//! The crate's one error type.

mod unreported;

use std::fmt;
use std::sync::Arc;

pub(crate) use unreported::{Handler, OrReport, set_default_handler, to_default_handler};

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The broad cause of an [`Error`], for programs to branch on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A size, stride, range or parameter is wrong. Nothing was enqueued.
    InvalidArgument,
    /// An object of one device was used on another.
    WrongDevice,
    /// The device that was asked for is absent, or will not accept work.
    DeviceUnavailable,
    /// A vendor library, or a symbol in it, could not be loaded.
    MissingLibrary,
    /// The device or back end cannot do this.
    Unsupported,
    /// The call is not allowed here: inside a native command, while recording, or on mapped memory.
    InvalidState,
    /// Host or device memory ran out. The queue stays usable.
    OutOfMemory,
    /// A matrix is singular. [`Error::pivot`] says where.
    Singular,
    /// A matrix is not positive definite. [`Error::pivot`] says where.
    NotPositiveDefinite,
    /// An iterative routine did not converge.
    NoConvergence,
    /// A kernel faulted. Every later call in that context returns the same error.
    DeviceFault,
    /// Other code reset the context that this object lived in. New queues and buffers work.
    ContextReset,
    /// The process was forked after CUDA was initialised, so the child cannot use it.
    Forked,
    /// A kernel's source did not compile. The message holds the log.
    Compilation,
    /// A vendor library failed in some other way. [`Error::vendor_code`] has its status.
    Vendor,
    /// Code outside this crate failed: see [`Error::external`].
    External,
}

/// What went wrong, in which operation, with the offending numbers and the vendor's own words.
///
/// ```
/// use syclone::{Error, ErrorKind};
///
/// let error = Error::new(ErrorKind::InvalidArgument, "the filter has no taps").during("convolve");
/// assert_eq!(error.kind(), ErrorKind::InvalidArgument);
/// assert_eq!(error.to_string(), "convolve: the filter has no taps");
/// ```
#[derive(Clone, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, thiserror::Error)]
#[error("{}{message}", operation.map_or_default(|name| format!("{name}: ")))]
struct Details {
    kind: ErrorKind,
    operation: Option<&'static str>,
    message: String,
    vendor_code: Option<i32>,
    pivot: Option<usize>,
    batch_index: Option<usize>,
    external: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    /// An error of `kind`, for libraries built on this one.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            operation: None,
            message: message.into(),
            vendor_code: None,
            pivot: None,
            batch_index: None,
            external: None,
        }))
    }

    /// Wraps another crate's error, which [`downcast_ref`](Self::downcast_ref) gives back.
    #[cold]
    pub fn external(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        let error = error.into();
        let mut this = Self::new(ErrorKind::External, error.to_string());
        this.0.external = Some(error.into());
        this
    }

    /// Names the operation that failed, unless one is named already.
    #[cold]
    #[must_use]
    pub fn during(mut self, operation: &'static str) -> Self {
        unreported::note(&self);
        self.0.operation.get_or_insert(operation);
        self
    }

    /// Attaches a vendor library's status code.
    #[must_use]
    pub fn with_vendor_code(mut self, code: i32) -> Self {
        self.0.vendor_code = Some(code);
        self
    }

    /// Names the operation that failed, in place of the one that it is made of.
    #[cold]
    pub(crate) fn renamed(mut self, operation: &'static str) -> Self {
        self.0.operation = Some(operation);
        self
    }

    pub(crate) fn at_pivot(mut self, pivot: Option<usize>, batch_index: Option<usize>) -> Self {
        (self.0.pivot, self.0.batch_index) = (pivot, batch_index);
        self
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The operation that failed, such as `"gemm"`.
    pub fn operation(&self) -> Option<&'static str> {
        self.0.operation
    }

    /// The status that the vendor's library returned.
    pub fn vendor_code(&self) -> Option<i32> {
        self.0.vendor_code
    }

    /// The 0-based index of the pivot at which a factorisation failed.
    pub fn pivot(&self) -> Option<usize> {
        self.0.pivot
    }

    /// The 0-based index of the member of a batch that failed.
    pub fn batch_index(&self) -> Option<usize> {
        self.0.batch_index
    }

    /// The error given to [`external`](Self::external), if it is an `E`.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.0.external.as_deref()?.downcast_ref()
    }
}

// `main` and `unwrap` print with `Debug`, so it has to read well too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({:?})", self.kind())
    }
}

/// Builds an [`Error`] from the name of a kind and a format string.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns an error unless the condition holds. The kind defaults to `InvalidArgument`.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::error!($kind, $($message)+));
        }
    };
    ($condition:expr, $($message:tt)+) => {
        $crate::error::ensure!($condition, InvalidArgument, $($message)+)
    };
}

pub(crate) use {ensure, error};
