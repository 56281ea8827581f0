//! Tests of syclone through its public API.
