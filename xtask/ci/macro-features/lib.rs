//! Asks for every feature that our optional dependencies' macros want.
//!
//! Each different set would rebuild the macros, and with them faer. Builds that name this package share one set.
