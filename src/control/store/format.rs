//! How a store is told from other databases, and from stores of other versions.

/// The version of the tables, and of the JSON in them.
pub(super) const FORMAT_VERSION: i64 = 1;

/// The ASCII bytes of `opgt`. SQLite keeps this number in the file's header. In PostgreSQL it is
/// the key of the advisory lock under which the tables are created.
pub(super) const APPLICATION_ID: i64 = 0x6f70_6774;

/// Why a database that could be opened can't be used as a store.
#[derive(Clone, Debug, thiserror::Error)]
pub(super) enum FormatError {
    #[error("it is some other program's database")]
    NotAStore,
    #[error("its format is {0}, and this opgate knows only {FORMAT_VERSION}; use a newer opgate")]
    UnknownVersion(i64),
}
