//! Conversions to and from milliseconds, in which the plane computes and stores all times.
//!
//! A point in time is a number of milliseconds since 1970. No conversion fails on a value that is
//! out of range, because a damaged row must not cause a panic.

use std::time::Duration;

use jiff::Timestamp;

/// A time that is out of range becomes the latest possible one.
pub(super) fn timestamp_from_millis(millis: i64) -> Timestamp {
    Timestamp::from_millisecond(millis).unwrap_or(Timestamp::MAX)
}

/// A negative length becomes zero.
pub(super) fn duration_from_millis(millis: i64) -> Duration {
    Duration::from_millis(millis.try_into().unwrap_or(0))
}

/// A length that is out of range becomes the longest possible one.
pub(super) fn duration_to_millis(duration: Duration) -> i64 {
    duration.as_millis().try_into().unwrap_or(i64::MAX)
}
