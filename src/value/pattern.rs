//! Globs and folders, as the right side of `matches`, `imatches` and `under`.
