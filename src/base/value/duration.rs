//! Durations as policies and requests write them, such as `90s` and `1h30m`, in milliseconds.

use std::fmt::Write;

pub(crate) const ADVICE: &str =
    "a duration is a whole number and a unit (`ms`, `s`, `m`, `h` or `d`), such as `90s`";

const UNITS: [(&str, i64); 5] =
    [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1_000), ("ms", 1)];

pub(crate) fn parse(text: &str) -> Option<i64> {
    let (sign, mut rest) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let mut total: i64 = 0;
    loop {
        let (count, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
        let (unit, after) =
            after.split_at(after.find(|c: char| c.is_ascii_digit()).unwrap_or(after.len()));
        let (_, millis) = UNITS.iter().find(|(name, _)| *name == unit)?;
        total = total.checked_add(count.parse::<i64>().ok()?.checked_mul(sign * millis)?)?;
        if after.is_empty() {
            return Some(total);
        }
        rest = after;
    }
}

pub(crate) fn format(millis: i64) -> String {
    if millis == 0 {
        return "0s".to_owned();
    }
    let mut text = String::from(if millis < 0 { "-" } else { "" });
    let mut rest = millis;
    for (unit, size) in UNITS {
        if rest / size != 0 {
            let _ = write!(text, "{}{unit}", (rest / size).unsigned_abs());
        }
        rest %= size;
    }
    text
}
