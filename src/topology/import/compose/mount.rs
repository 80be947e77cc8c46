//! Reads one item of a service's `volumes`: a named volume or a path of the host, and where in the
//! container it appears.

use std::path::{Path, PathBuf};

use super::paths::join_normalized;
use super::yaml::{Yaml, YamlValue};
use crate::base::diagnostic::{Diagnostics, SourceSpan};
use crate::topology::Access;

/// Something that a service mounts.
#[derive(Clone)]
pub(super) struct Mount {
    pub source: MountSource,
    /// The path inside the container.
    pub target: String,
    pub access: Access,
    pub span: SourceSpan,
}

/// What a [`Mount`] makes visible in the container.
#[derive(Clone)]
pub(super) enum MountSource {
    /// The volume with this name in the top-level `volumes`.
    Volume(String),
    /// A file or folder of the host, which Docker calls a bind mount.
    HostPath(PathBuf),
    /// Nothing that outlives the container, or nothing that is known.
    Private,
}

/// The parts of a mount as they are written, in either form.
struct MountFields<'a> {
    source: &'a str,
    target: &'a str,
    is_host_path: bool,
    is_read_only: bool,
}

impl Mount {
    /// Reads an item of `volumes`. A relative path in it starts at `folder`.
    pub fn parse(item: &Yaml, folder: &Path) -> Result<Self, Diagnostics> {
        let fields = match &item.value {
            YamlValue::Text(text) => parse_short_form(text),
            _ => parse_long_form(item)?,
        };

        let source = if fields.source.is_empty() {
            MountSource::Private
        } else if fields.is_host_path {
            MountSource::HostPath(join_normalized(folder, &fields.source.replace('\\', "/")))
        } else {
            MountSource::Volume(fields.source.to_owned())
        };
        Ok(Self {
            source,
            target: fields.target.trim_end_matches('/').to_owned(),
            access: if fields.is_read_only { Access::Read } else { Access::Write },
            span: item.span.clone(),
        })
    }
}

/// Parses `TARGET`, `SOURCE:TARGET` or `SOURCE:TARGET:OPTIONS`.
fn parse_short_form(text: &str) -> MountFields<'_> {
    // In `C:/data:/data`, the colon after the drive letter separates nothing. But `c:/data` alone
    // mounts a volume called `c`.
    let has_drive = matches!(text.as_bytes(), [letter, b':', b'/' | b'\\', after_drive @ ..]
        if letter.is_ascii_alphabetic() && after_drive.windows(2).any(|pair| pair == b":/"));
    let Some((source_end, _)) = text.match_indices(':').nth(usize::from(has_drive)) else {
        return MountFields { source: "", target: text, is_host_path: false, is_read_only: false };
    };

    let source = &text[..source_end];
    let after_source = &text[source_end + 1..];
    let (target, options) = after_source.split_once(':').unwrap_or((after_source, ""));
    MountFields {
        source,
        target,
        is_host_path: source.starts_with(['.', '~']) || source.contains(['/', '\\']),
        is_read_only: options.split(',').any(|option| option == "ro"),
    }
}

/// Reads a mapping with `type`, `source`, `target` and `read_only`.
fn parse_long_form(item: &Yaml) -> Result<MountFields<'_>, Diagnostics> {
    let mount_type = item.text_of("type")?;
    let source = if matches!(mount_type, "tmpfs" | "image") { "" } else { item.text_of("source")? };
    let is_read_only = item.get("read_only").map_or(Ok(false), Yaml::boolean)?;
    let target = item.short_form_or("target")?.text()?;
    let is_host_path = matches!(mount_type, "bind" | "npipe");
    Ok(MountFields { source, target, is_host_path, is_read_only })
}
