//! Turns the roles of a program's arguments into parts: the files and hosts that the program
//! touches.
//!
//! The disk isn't consulted here, so it isn't known whether an operand is a file or a folder, or
//! whether it exists. Wherever that would matter, the parts cover every possibility.

use super::argument::{ArgShape, ExpandedArg};
use super::invocation::{ClassifiedArg, Invocation};
use super::network::is_remote_address;
use super::{CommandSplitter, ITEM_COST};
use crate::base::value::pattern::{self, Dotfiles};
use crate::base::value::{Text, path};
use crate::engine::parts::PartKind;
use crate::engine::parts::path_set::PathSet;
use crate::engine::parts::programs::{ArgRole, ArgumentRoles, ProgramTrait};

/// What it costs, for each byte of a filter, to match it against the entry's regexes.
const FILTER_COST_PER_BYTE: usize = 64;
/// The number of colons in a pathspec that are tried as the end of a revision.
const MAX_PATHSPEC_COLONS: usize = 4;

/// One way of touching a path, with the roles that stand for it.
struct AccessRoles {
    kind: PartKind,
    /// The role for touching the path itself.
    single: ArgRole,
    /// The role for touching the path and everything under it.
    tree: ArgRole,
}

const ACCESS_ROLES: [AccessRoles; 3] = [
    AccessRoles { kind: PartKind::Read, single: ArgRole::Read, tree: ArgRole::ReadTree },
    AccessRoles { kind: PartKind::Write, single: ArgRole::Write, tree: ArgRole::WriteTree },
    AccessRoles { kind: PartKind::Delete, single: ArgRole::Delete, tree: ArgRole::DeleteTree },
];

impl CommandSplitter<'_> {
    /// Adds the parts for all of a program's arguments. Returns the folder that the program works
    /// in, which a flag such as `git -C` can change.
    pub(super) fn add_effects(
        &mut self,
        invocation: &Invocation<'_>,
        mut cwd: Option<Text>,
    ) -> Option<Text> {
        for folder in invocation.values_with(ArgRole::Folder) {
            cwd = self.enter_folder(folder, cwd.as_deref());
        }

        if invocation.entry.has_trait(ProgramTrait::Test) {
            let words: Vec<_> = invocation.values_with(ArgRole::Message).cloned().collect();
            self.check_test(&words, cwd.as_deref());
        } else {
            self.add_argument_effects(invocation, cwd.as_deref());
        }
        cwd
    }

    fn add_argument_effects(&mut self, invocation: &Invocation<'_>, cwd: Option<&str>) {
        let first_part = self.parts.len();
        let arguments = &invocation.arguments;

        // Rules may trust a move to keep the names under what it moves, but the moved path itself
        // gets a new name. So that path must be known, and not merely found somewhere in a tree.
        let is_move = invocation.has_argument(ArgRole::DeleteTree)
            && invocation.has_argument(ArgRole::Destination);
        if is_move && arguments.iter().any(|argument| argument.value.is_at_any_depth()) {
            self.add_unknown("what is moved, or where to, is only found by a search");
        }

        let filters = invocation.name_filters(arguments.len());
        for argument in arguments {
            if self.is_out_of_budget() {
                break;
            }
            if !argument.value.is_known() {
                self.check_unknown_argument(argument);
                continue;
            }

            self.add_data_effects(argument, cwd);
            if is_fetched(argument) {
                self.add_fetch_effects(argument, cwd);
            } else {
                self.add_guessed_read(argument, cwd);
                self.add_path_effects(invocation, argument, &filters, cwd);
            }
        }

        if invocation.flag_roles.has(ArgRole::DeleteFound) {
            // A filter that comes after `-delete` doesn't narrow what is deleted.
            let position =
                arguments.iter().position(|argument| argument.roles.has(ArgRole::DeleteFound));
            for found in self.found_paths(invocation, position.unwrap_or(0), cwd) {
                self.add_part(found.into_part(PartKind::Delete));
            }
        }
        if invocation.flag_roles.has(ArgRole::Follow) {
            for extent in
                self.parts[first_part..].iter_mut().filter_map(|part| part.extent.as_mut())
            {
                extent.follows_links = true;
            }
        }
    }

    /// Adds an `unknown` part for an argument whose value isn't known, unless any value is
    /// harmless.
    fn check_unknown_argument(&mut self, argument: &ClassifiedArg<'_>) {
        let ClassifiedArg { roles, value, .. } = argument;

        let is_harmless = roles.is_only(ArgRole::Message)
            || (roles.is_only(ArgRole::Assign) && value.known_prefix().contains('='));
        // The code that follows scripts and folders adds an `unknown` part of its own.
        let is_reported_elsewhere = roles.has_any(&[
            ArgRole::Script,
            ArgRole::PosixScript,
            ArgRole::Folder,
            ArgRole::ChangeFolder,
        ]);

        if !is_harmless && !is_reported_elsewhere {
            self.add_unknown(format!("what `{}` stands for is not known", value.text));
        }
    }

    /// Adds the parts for the roles in which an argument is code or data, and not a path or a URL.
    fn add_data_effects(&mut self, argument: &ClassifiedArg<'_>, cwd: Option<&str>) {
        let ClassifiedArg { entry, roles, value, .. } = argument;
        let text = value.text.as_str();

        if roles.has(ArgRole::Code) {
            self.add_unknown(format!("`{text}` is code, or names a program"));
        }
        if roles.has(ArgRole::Filter) {
            let is_safe = self.spend(text.len() * FILTER_COST_PER_BYTE)
                && value.is_literal()
                && entry.is_safe_filter(text);
            if !is_safe {
                self.add_unknown(format!("`{text}` may touch files or run programs"));
            }
        }
        // `echo *` shows the names of files.
        if roles.has(ArgRole::Message) && value.may_be_several() {
            self.add_access(PartKind::Read, value, cwd);
        }
        if roles.has(ArgRole::Upload) {
            self.add_uploaded_files(value, cwd);
        }
    }

    fn add_fetch_effects(&mut self, argument: &ClassifiedArg<'_>, cwd: Option<&str>) {
        self.add_file_url_read(&argument.value, cwd);
        if argument.roles.has(ArgRole::Fetch) {
            self.add_web_fetch(&argument.value);
        } else {
            self.add_remote_fetch(&argument.value);
        }
    }

    /// Adds a `read` part if the meaning of an argument isn't known, but it looks like a path.
    fn add_guessed_read(&mut self, argument: &ClassifiedArg<'_>, cwd: Option<&str>) {
        if !argument.roles.has(ArgRole::Argument) {
            return;
        }
        self.add_file_url_read(&argument.value, cwd);

        let text = argument.value.text.as_str();
        if text != "." && (text.starts_with(['/', '.', '~']) || text.contains("/.")) {
            self.add_access(PartKind::Read, &argument.value, cwd);
        }
    }

    /// Adds the parts for the roles in which an argument is a path. `filters` narrow what a
    /// recursive operation reaches.
    fn add_path_effects(
        &mut self,
        invocation: &Invocation<'_>,
        argument: &ClassifiedArg<'_>,
        filters: &[&str],
        cwd: Option<&str>,
    ) {
        let ClassifiedArg { entry, mut roles, ref value, is_operand } = *argument;
        if roles.has_any(&[ArgRole::Pathspec, ArgRole::Compare]) {
            roles = roles.with(ArgRole::Read);
        }
        if is_operand && roles.has(ArgRole::Read) && invocation.flag_roles.has(ArgRole::InPlace) {
            roles = roles.with(ArgRole::Write);
            self.add_backups(invocation, value, cwd);
        }

        if roles.has(ArgRole::Pathspec) {
            self.add_pathspec_effects(value, roles, cwd);
        }
        // The search that found a path has already shown its name.
        if roles.has(ArgRole::List) && !matches!(value.shape, ArgShape::Found(_)) {
            self.add_access(PartKind::Read, value, cwd);
        }
        if roles.has(ArgRole::Destination) {
            self.add_destination_writes(invocation, value, cwd);
        }

        let is_recursive = is_operand && invocation.is_recursive();
        for AccessRoles { kind, single, tree } in ACCESS_ROLES {
            if roles.has(single) {
                self.add_access(kind, value, cwd);
            }
            if roles.has(tree) || (roles.has(single) && is_recursive) {
                self.add_tree_access(kind, invocation, value, filters, cwd);
            }
        }

        // Without `-r`, `diff` still reads the files that are directly in a folder.
        if roles.has(ArgRole::Compare) && !is_recursive && !entry.is_safe_filter(&value.text) {
            let folders = self.named_paths(PartKind::Read, value, cwd).into_iter();
            let files = folders.filter_map(|folder| folder.join_glob("*", Dotfiles::Included).ok());
            self.add_path_parts(PartKind::Read, value, files);
        }
    }

    /// Adds the parts for touching what is under the paths that `argument` names.
    fn add_tree_access(
        &mut self,
        kind: PartKind,
        invocation: &Invocation<'_>,
        argument: &ExpandedArg,
        filters: &[&str],
        cwd: Option<&str>,
    ) {
        let dotfiles = Dotfiles::included_if(
            !invocation.entry.has_trait(ProgramTrait::SkipsHidden)
                || invocation.flag_roles.has(ArgRole::Hidden),
        );

        for folder in self.named_paths(kind, argument, cwd) {
            if filters.is_empty() {
                self.add_path_parts(kind, argument, [folder.with_descendants(dotfiles)]);
            } else {
                let selected =
                    filters.iter().flat_map(|filter| folder.descendants_matching(filter));
                self.add_path_parts(kind, argument, selected);
            }
        }
    }

    /// Returns what a search such as `find` can find, as narrowed by its first `argument_count`
    /// arguments.
    pub(super) fn found_paths(
        &mut self,
        invocation: &Invocation<'_>,
        argument_count: usize,
        cwd: Option<&str>,
    ) -> Vec<PathSet> {
        let mut found = Vec::new();
        if !self.spend(invocation.arguments.len()) {
            return found;
        }
        let filters = invocation.name_filters(argument_count);

        for start in invocation.values_with(ArgRole::List) {
            for folder in self.named_paths(PartKind::Read, start, cwd) {
                if !self.spend(ITEM_COST * (1 + filters.len()) * 4) {
                    return found;
                }

                if filters.is_empty() {
                    found.push(folder.with_descendants(Dotfiles::Included));
                }
                found.extend(filters.iter().flat_map(|filter| folder.descendants_matching(filter)));

                // The search also finds its own start, if the name of that passes a filter.
                let finds_start = filters.iter().any(|filter| {
                    !start.is_literal() || pattern::may_match(filter, base_name(&start.text))
                });
                if finds_start {
                    found.push(folder);
                }
            }
        }

        // A command that is run on a link may follow it, even if the search doesn't.
        for paths in &mut found {
            paths.extent.follows_links = true;
        }
        found
    }

    /// Adds the writes of a copy or a move to `destination`. The destination may be a new name or
    /// an existing folder, so both readings are judged.
    fn add_destination_writes(
        &mut self,
        invocation: &Invocation<'_>,
        destination: &ExpandedArg,
        cwd: Option<&str>,
    ) {
        let sources = invocation
            .arguments
            .iter()
            .filter(|argument| argument.is_operand && argument.roles.has(ArgRole::Read));

        let targets = self.named_paths(PartKind::Write, destination, cwd);
        if !self.spend(invocation.arguments.len()) {
            return;
        }
        if targets.is_empty() && sources.clone().any(|source| source.roles.has(ArgRole::Delete)) {
            self.add_unknown(format!("what is moved to `{}` may be lost", destination.text));
            return;
        }

        for target in targets {
            // The current folder, the home folder and the folders above them certainly exist.
            let mut existing_folders = [cwd, self.home].into_iter().flatten();
            let is_existing_folder =
                existing_folders.any(|folder| path::is_under(folder, &target.root));
            self.add_path_parts(PartKind::Write, destination, [target.clone()]);

            for source in sources.clone() {
                let is_tree = invocation.is_recursive() || source.roles.has(ArgRole::ReadTree);
                let name_glob = base_name_glob(&source.value);

                // If the target is a folder, the source goes into it under its own name.
                let dotfiles =
                    Dotfiles::included_if(!matches!(source.value.shape, ArgShape::Glob { .. }));
                if name_glob != ".."
                    && let Ok(copy) = target.clone().join_glob(&name_glob, dotfiles)
                {
                    let copy =
                        if is_tree { copy.with_descendants(Dotfiles::Included) } else { copy };
                    self.add_path_parts(PartKind::Write, destination, [copy]);
                }

                // The contents of a source folder go straight into the target if that is a new
                // name. They also do for the source `a/.`, and with some programs for `a/`.
                let copies_contents = !is_existing_folder
                    || matches!(name_glob.as_str(), "" | "." | "..")
                    || source.value.text.ends_with('/');
                if is_tree && copies_contents {
                    let contents = target.with_descendants(Dotfiles::Included);
                    self.add_path_parts(PartKind::Write, destination, [contents]);
                }

                if !self.spend(ITEM_COST) {
                    return;
                }
            }
        }
    }

    /// Adds the write of the backup copy that `sed -i.bak` makes of `file`.
    fn add_backups(&mut self, invocation: &Invocation<'_>, file: &ExpandedArg, cwd: Option<&str>) {
        if !invocation.flag_roles.has(ArgRole::Backup) || !self.spend(invocation.arguments.len()) {
            return;
        }

        for suffix in
            invocation.values_with(ArgRole::Backup).filter(|suffix| !suffix.text.is_empty())
        {
            // With a `*` or a `/` in the suffix, the copy can go anywhere.
            let is_plain_suffix = !suffix.text.contains(['*', '?', '[', '\\', '/']);
            let shape = match &file.shape {
                ArgShape::Literal if is_plain_suffix => ArgShape::Literal,
                ArgShape::Glob { pattern, may_be_several } if is_plain_suffix => ArgShape::Glob {
                    pattern: pattern.clone() + &suffix.text,
                    may_be_several: *may_be_several,
                },
                _ => ArgShape::Unknown { known_length: 0, may_be_several: true },
            };

            let text = Text::from_iter([file.text.as_str(), &suffix.text]);
            self.add_access(PartKind::Write, &ExpandedArg { text, shape }, cwd);
        }
    }

    /// Adds the parts for what a git pathspec names, beyond the path that it spells literally.
    fn add_pathspec_effects(
        &mut self,
        argument: &ExpandedArg,
        roles: ArgumentRoles,
        cwd: Option<&str>,
    ) {
        let Some(text) = argument.as_literal() else { return };
        // These prefixes only leave paths out. Any other in parentheses can change how it matches.
        if [":!", ":^", ":(exclude)"].iter().any(|prefix| text.starts_with(prefix)) {
            return;
        }
        if text.starts_with(":(") || text.contains('\\') {
            self.add_unknown(format!("what the pathspec `{text}` takes in is not known"));
            return;
        }

        // `REVISION:PATH` shows the file as it was in that revision.
        for (colon, _) in text.match_indices(':').take(MAX_PATHSPEC_COLONS) {
            let path = text[colon + 1..].trim_start_matches('/');
            self.add_access(PartKind::Read, &ExpandedArg::literal(path), cwd);
        }

        // In a pathspec, a wildcard can match `/` too. So all that is certain is the folder before
        // the first wildcard, and the ending after the last one.
        let Some(first_wildcard) = text.find(['*', '?', '[']) else { return };
        let folder = text[..first_wildcard].rfind('/').map_or(".", |slash| &text[..=slash]);
        let ending = text.rfind(['*', '?', ']']).map_or(text, |last| &text[last + 1..]);
        let filter = if ending.contains('/') { ending.to_owned() } else { format!("*{ending}") };

        let shape = ArgShape::Glob { pattern: text.into(), may_be_several: false };
        let as_glob = ExpandedArg { text: text.into(), shape };
        let folders = self.named_paths(PartKind::Read, &ExpandedArg::literal(folder), cwd);
        for access in ACCESS_ROLES.iter().filter(|access| roles.has(access.single)) {
            self.add_access(access.kind, &as_glob, cwd);
            let selected = folders.iter().flat_map(|folder| folder.descendants_matching(&filter));
            self.add_path_parts(access.kind, argument, selected);
        }
    }
}

/// Whether the program takes the argument for an address on the network, and not for a path.
fn is_fetched(argument: &ClassifiedArg<'_>) -> bool {
    let text = argument.value.text.as_str();
    argument.roles.has(ArgRole::Fetch)
        || (argument.roles.has(ArgRole::Remote) && is_remote_address(text))
        || (argument.roles.has(ArgRole::Argument)
            && (text.starts_with("http://") || text.starts_with("https://")))
}

/// Returns a glob for the last component of the path that `argument` names.
fn base_name_glob(argument: &ExpandedArg) -> Text {
    let mut glob = Text::default();
    match &argument.shape {
        ArgShape::Literal => pattern::escape(base_name(&argument.text), &mut glob),
        ArgShape::Glob { pattern, .. } => glob.push_str(base_name(pattern)),
        _ => glob.push('*'),
    }
    glob
}

/// Returns the last component of `path`, ignoring any trailing slash.
fn base_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or("")
}
