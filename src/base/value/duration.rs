//! Converts between milliseconds and durations as policies and requests write them, such as `90s`
//! and `1h30m`.

use std::fmt::Write;

/// The message for a duration that can't be parsed.
pub(crate) const FORMAT_HINT: &str =
    "a duration is a whole number and a unit (`ms`, `s`, `m`, `h` or `d`), such as `90s`";

/// Each unit with its length in milliseconds, longest first.
const UNITS: [(&str, i64); 5] =
    [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1_000), ("ms", 1)];

/// Parses an optional `-`, and then one or more counts, each with its unit. Returns the total in
/// milliseconds, or `None` if the text is malformed or the total overflows.
pub(crate) fn parse(text: &str) -> Option<i64> {
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let mut remaining = text.strip_prefix('-').unwrap_or(text);
    let mut total: i64 = 0;

    loop {
        let count_length = remaining.find(|c: char| !c.is_ascii_digit())?;
        let count: i64 = remaining[..count_length].parse().ok()?;
        remaining = &remaining[count_length..];

        let unit_length = remaining.find(|c: char| c.is_ascii_digit()).unwrap_or(remaining.len());
        let (_, unit_millis) = UNITS.iter().find(|(name, _)| *name == &remaining[..unit_length])?;
        remaining = &remaining[unit_length..];

        total = total.checked_add(count.checked_mul(sign * unit_millis)?)?;
        if remaining.is_empty() {
            return Some(total);
        }
    }
}

/// Writes a duration in the largest units that fit: 90,000 milliseconds is `1m30s`.
pub(crate) fn format(millis: i64) -> String {
    if millis == 0 {
        return "0s".to_owned();
    }

    let mut text = String::from(if millis < 0 { "-" } else { "" });
    let mut remaining = millis;
    for (unit, unit_millis) in UNITS {
        let count = (remaining / unit_millis).unsigned_abs();
        if count != 0 {
            // Writing to a `String` can't fail.
            let _ = write!(text, "{count}{unit}");
        }
        remaining %= unit_millis;
    }
    text
}
