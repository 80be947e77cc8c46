//! Prints results as Markdown tables, and formats the numbers in their cells.

/// Starts a table: prints its title and the names of its columns.
pub fn heading(title: &str, columns: &[&str]) {
    println!("\n## {title}\n");
    println!("| {} |", columns.join(" | "));
    println!("{}|", "|---".repeat(columns.len()));
}

/// Prints one row of the current table.
pub fn row(cells: impl IntoIterator<Item = String>) {
    println!("| {} |", cells.into_iter().collect::<Vec<_>>().join(" | "));
}

/// Formats a time in the largest unit that it fills, such as `1.5 ms`.
pub fn time(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let largest_filled = units.into_iter().find(|(unit_seconds, _)| seconds >= *unit_seconds);
    let (unit_seconds, unit) = largest_filled.unwrap_or((1e-9, "ns"));

    format!("{} {unit}", format_number(seconds / unit_seconds))
}

/// Formats a ratio, such as `2.5×`.
pub fn ratio(factor: f64) -> String {
    format!("{}×", format_number(factor))
}

/// Formats an amount of memory in mebibytes.
pub fn memory(bytes: u64) -> String {
    format!("{} MiB", format_number(bytes as f64 / f64::from(1 << 20)))
}

/// Formats a number with one decimal if it is below 20, and with none otherwise.
fn format_number(number: f64) -> String {
    let decimals: usize = if number < 20.0 { 1 } else { 0 };
    format!("{number:.*}", decimals)
}
