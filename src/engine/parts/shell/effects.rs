//! The paths and hosts that a program touches, by the roles of its arguments.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Splitter;
use super::argument::{Argument, Shape};
use super::expand::PIPE;
use super::invocation::{Invocation, Use};
use crate::base::value::pattern;
use crate::base::value::{Text, Value, path};
use crate::engine::parts::place::{Place, shallowest};
use crate::engine::parts::programs::{Role, Roles, Trait};
use crate::engine::parts::{Part, PartKind, parse_url};

type Places = SmallVec<[Place; 1]>;

/// Each way of touching a path: alone, and with all that lies under it.
const ACCESSES: [(PartKind, Role, Role); 3] = [
    (PartKind::Read, Role::Read, Role::ReadTree),
    (PartKind::Write, Role::Write, Role::WriteTree),
    (PartKind::Delete, Role::Delete, Role::DeleteTree),
];

impl Splitter<'_> {
    /// Adds the parts for all of a program's arguments, and gives the folder that it works in.
    pub(super) fn effects(
        &mut self,
        invocation: &Invocation<'_>,
        mut cwd: Option<Text>,
    ) -> Option<Text> {
        for folder in invocation.with(Role::Folder) {
            cwd = self.enter(folder, cwd.as_deref());
        }
        let first_part = self.parts.len();
        if invocation.entry.is(Trait::Test) {
            let words: Vec<_> = invocation.with(Role::Message).cloned().collect();
            self.test(&words, cwd.as_deref());
            return cwd;
        }
        // Rules may trust a move to keep the names under what it moves, but not to keep its own.
        let moves = invocation.with(Role::DeleteTree).next().is_some()
            && invocation.with(Role::Destination).next().is_some();
        if moves && invocation.uses.iter().any(|used| used.argument.is_at_any_depth()) {
            self.unknown("what is moved, or where to, is only found by a search");
        }
        let filters = invocation.filters(invocation.uses.len());
        for used in &invocation.uses {
            if self.fuel > 0 && !self.data(used, cwd.as_deref()) {
                self.paths(invocation, used, &filters, cwd.as_deref());
            }
        }
        if invocation.switches.has(Role::DeleteFound) {
            // What comes after the action narrows nothing.
            let before = invocation.uses.iter().position(|used| used.roles.has(Role::DeleteFound));
            for place in self.found(invocation, before.unwrap_or(0), cwd.as_deref()) {
                self.push(place.part(PartKind::Delete));
            }
        }
        for extent in self.parts[first_part..].iter_mut().filter_map(|part| part.extent.as_mut()) {
            extent.follows_links |= invocation.switches.has(Role::Follow);
        }
        cwd
    }

    /// Handles the roles that aren't plain paths, and says whether that is all of the argument.
    fn data(&mut self, used: &Use<'_>, cwd: Option<&str>) -> bool {
        let Use { entry, roles, argument, .. } = used;
        let text = &*argument.text;
        if !argument.is_known() {
            let assigns = *roles == Role::Assign.into() && argument.known_start().contains('=');
            let own_part = [Role::Script, Role::PosixScript, Role::Folder, Role::ChangeFolder];
            if *roles != Role::Message.into()
                && !assigns
                && !own_part.iter().any(|role| roles.has(*role))
            {
                self.unknown(format!("what `{text}` stands for is not known"));
            }
            return true;
        }
        if roles.has(Role::Code) {
            self.unknown(format!("`{text}` is code, or names a program"));
        }
        let is_safe = |text| entry.is_safe(text);
        if roles.has(Role::Filter)
            && !(self.spend(text.len() * 64) && argument.as_literal().is_some_and(is_safe))
        {
            self.unknown(format!("`{text}` may touch files or run programs"));
        }
        if roles.has(Role::Message) && argument.is_many() {
            self.touch(PartKind::Read, argument, cwd);
        }
        if roles.has(Role::Upload) {
            self.upload(argument, cwd);
        }
        let guesses = roles.has(Role::Argument);
        let fetches = roles.has(Role::Fetch)
            || (roles.has(Role::Remote) && is_remote(text))
            || (guesses && (text.starts_with("http://") || text.starts_with("https://")));
        if let Some(path) = text.strip_prefix("file://").filter(|_| fetches || guesses) {
            self.touch(PartKind::Read, &Argument::literal(path), cwd);
        }
        if fetches {
            self.fetch(argument, roles.has(Role::Fetch));
        } else if guesses
            && text != "."
            && (text.starts_with(['/', '.', '~']) || text.contains("/."))
        {
            self.touch(PartKind::Read, argument, cwd);
        }
        fetches
    }

    fn paths(
        &mut self,
        invocation: &Invocation<'_>,
        used: &Use<'_>,
        filters: &[&str],
        cwd: Option<&str>,
    ) {
        let Use { entry, mut roles, ref argument, is_operand } = *used;
        if [Role::Pathspec, Role::Compare].iter().any(|role| roles.has(*role)) {
            roles = roles.with(Role::Read);
        }
        if is_operand && roles.has(Role::Read) && invocation.switches.has(Role::InPlace) {
            roles = roles.with(Role::Write);
            self.backups(invocation, argument, cwd);
        }
        if roles.has(Role::Pathspec) {
            self.pathspec(argument, roles, cwd);
        }
        // The search that found a path has shown its name already.
        if roles.has(Role::List) && !matches!(argument.shape, Shape::Found(_)) {
            self.touch(PartKind::Read, argument, cwd);
        }
        if roles.has(Role::Destination) {
            self.destination(invocation, argument, cwd);
        }
        let recurses = is_operand && invocation.is_recursive();
        let hidden =
            !invocation.entry.is(Trait::SkipsHidden) || invocation.switches.has(Role::Hidden);
        for (kind, alone, tree) in ACCESSES {
            let descends = roles.has(tree) || (roles.has(alone) && recurses);
            if roles.has(alone) {
                self.touch(kind, argument, cwd);
            }
            for place in if descends { self.places(kind, argument, cwd) } else { Places::new() } {
                let selected = filters.iter().flat_map(|filter| place.selected(filter));
                let below = selected.chain(filters.is_empty().then(|| place.tree(hidden)));
                self.push_all(kind, argument, below);
            }
        }
        if roles.has(Role::Compare) && !recurses && !entry.is_safe(&argument.text) {
            let places = self.places(PartKind::Read, argument, cwd).into_iter();
            self.push_all(
                PartKind::Read,
                argument,
                places.filter_map(|p| p.then_glob("*", true).ok()),
            );
        }
    }

    /// Adds the parts for touching just what `argument` names.
    pub(super) fn touch(&mut self, kind: PartKind, argument: &Argument, cwd: Option<&str>) {
        let places = self.places(kind, argument, cwd);
        self.push_all(kind, argument, places.into_iter());
    }

    /// Looks into the folder that `argument` names, and gives it if it is one that is known.
    pub(super) fn enter(&mut self, argument: &Argument, cwd: Option<&str>) -> Option<Text> {
        self.touch(PartKind::Read, argument, cwd);
        Some(Place::literal(argument.as_literal()?, cwd).ok()?.path)
    }

    /// What a search can come upon, as narrowed by its first `count` uses.
    pub(super) fn found(
        &mut self,
        invocation: &Invocation<'_>,
        count: usize,
        cwd: Option<&str>,
    ) -> Vec<Place> {
        if !self.spend(invocation.uses.len()) {
            return Vec::new();
        }
        let (filters, mut found) = (invocation.filters(count), Vec::new());
        for start in invocation.with(Role::List) {
            // The start is among what is found, if its own name passes.
            let passes = |filter: &&str| {
                start.as_literal().is_none_or(|start| pattern::may_match(filter, name(start)))
            };
            for place in self.places(PartKind::Read, start, cwd) {
                if !self.spend(super::ITEM_COST * (1 + filters.len()) * 4) {
                    return found;
                }
                found.extend(filters.iter().flat_map(|filter| place.selected(filter)));
                found.extend(filters.is_empty().then(|| place.tree(true)));
                found.extend(filters.iter().any(passes).then_some(place));
            }
        }
        // The command that is run on a link may follow it, even where the search doesn't.
        found.iter_mut().for_each(|place| place.extent.follows_links = true);
        found
    }

    fn push_all(
        &mut self,
        kind: PartKind,
        argument: &Argument,
        places: impl Iterator<Item = Place>,
    ) {
        for place in places {
            if !self.spend(argument.text.len()) {
                return;
            }
            self.push(Part { operand: argument.text.clone(), ..place.part(kind) });
        }
    }

    /// What `argument` can name. Streams name nothing, and what isn't known is an `unknown` part.
    fn places(&mut self, kind: PartKind, argument: &Argument, cwd: Option<&str>) -> Places {
        let text = &*argument.text;
        let mut places = SmallVec::<[_; 2]>::new();
        match &argument.shape {
            Shape::Literal if text.is_empty() || (text == "-" && kind == PartKind::Read) => {}
            Shape::Literal => places.push(Place::literal(text, cwd)),
            Shape::Glob { pattern, many } => {
                places.push(Place::glob(pattern, cwd));
                places.extend(shallowest(pattern).map(|glob| Place::glob(&glob, cwd)));
                // A glob that matches nothing stays as it is, and a class doesn't match itself.
                places.extend((*many && text.contains('[')).then(|| Place::literal(text, cwd)));
            }
            Shape::Found(place) => places.push(Ok(Place::clone(place))),
            Shape::Supplied | Shape::Unknown { .. } => places.push(Err("the path is not known")),
        }
        // Some programs expand a `~` that the shell left alone.
        if let Some(rest) = argument.as_literal().and_then(|text| text.strip_prefix("~/")) {
            places.push(
                self.home.map(|home| Place::at(path::join(home, rest))).ok_or("`~` is not known"),
            );
        }
        // Some read more words from `@FILE`, and show those that they reject.
        if let Some(file) = argument.as_literal().and_then(|text| text.strip_prefix('@')) {
            places.extend((kind == PartKind::Read).then(|| Place::literal(file, cwd)));
        }
        let mut known = Places::new();
        for place in places {
            match place {
                Ok(place) if place.path.starts_with("/dev/") && self.is_stream(kind, &place) => {}
                Ok(place) => known.push(place),
                Err(why) => self.push(Part { operand: text.into(), ..Part::unknown(why) }),
            }
        }
        known
    }

    /// Whether `place` is a stream and no file. One that is a socket gets its `fetch` part.
    fn is_stream(&mut self, kind: PartKind, place: &Place) -> bool {
        if let ["", "dev", scheme @ ("tcp" | "udp"), host, port] =
            place.path.split('/').collect::<Vec<_>>()[..]
        {
            self.fetch(&Argument::literal(format!("{scheme}://{host}:{port}")), true);
            return true;
        }
        let streams: &[&str] = match kind {
            PartKind::Read => {
                &["/dev/null", PIPE, "/dev/stdin", "/dev/zero", "/dev/random", "/dev/urandom"]
            }
            PartKind::Write => {
                &["/dev/null", PIPE, "/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2"]
            }
            _ => &[],
        };
        streams.contains(&&*place.path)
    }

    /// The destination may be a new name or a folder, so both are judged.
    fn destination(&mut self, invocation: &Invocation<'_>, target: &Argument, cwd: Option<&str>) {
        let sources =
            invocation.uses.iter().filter(|used| used.is_operand && used.roles.has(Role::Read));
        let places = self.places(PartKind::Write, target, cwd);
        if !self.spend(invocation.uses.len()) {
            return;
        } else if places.is_empty() && sources.clone().any(|used| used.roles.has(Role::Delete)) {
            return self.unknown(format!("what is moved to `{}` may be lost", target.text));
        }
        for place in places {
            let exists =
                [cwd, self.home].into_iter().flatten().any(|f| path::is_under(f, &place.path));
            self.push_all(PartKind::Write, target, [place.clone()].into_iter());
            for Use { roles, argument: source, .. } in sources.clone() {
                let tree = invocation.is_recursive() || roles.has(Role::ReadTree);
                let mut glob = Text::default();
                match &source.shape {
                    Shape::Literal => pattern::escape(name(&source.text), &mut glob),
                    Shape::Glob { pattern, .. } => glob.push_str(name(pattern)),
                    _ => glob.push('*'),
                }
                // `a/.`, and for some programs `a/`, puts what is in `a` straight there.
                let spills = matches!(&*glob, "" | "." | "..") || source.text.ends_with('/');
                let hidden = !matches!(source.shape, Shape::Glob { .. });
                let inside = place.clone().then_glob(&glob, hidden).ok().filter(|_| glob != "..");
                let inside = inside.map(|inside| if tree { inside.tree(true) } else { inside });
                let renamed = (tree && (spills || !exists)).then(|| place.tree(true));
                self.push_all(PartKind::Write, target, inside.into_iter().chain(renamed));
                if !self.spend(super::ITEM_COST) {
                    return;
                }
            }
        }
    }

    fn backups(&mut self, invocation: &Invocation<'_>, file: &Argument, cwd: Option<&str>) {
        if !invocation.switches.has(Role::Backup) || !self.spend(invocation.uses.len()) {
            return;
        }
        for suffix in invocation.with(Role::Backup).filter(|suffix| !suffix.text.is_empty()) {
            let text = Text::from_iter([&*file.text, &suffix.text]);
            let shape = match &file.shape {
                _ if suffix.text.contains(['*', '?', '[', '\\', '/']) => Shape::Supplied,
                Shape::Literal => Shape::Literal,
                Shape::Glob { pattern, many } => {
                    Shape::Glob { pattern: pattern.clone() + &suffix.text, many: *many }
                }
                _ => Shape::Supplied,
            };
            self.touch(PartKind::Write, &Argument { text, shape }, cwd);
        }
    }

    /// Adds what a pathspec names beyond the path that it spells.
    fn pathspec(&mut self, argument: &Argument, roles: Roles, cwd: Option<&str>) {
        let Some(text) = argument.as_literal() else { return };
        if [":!", ":^", ":(exclude)"].iter().any(|magic| text.starts_with(magic)) {
            return;
        } else if text.starts_with(":(") || text.contains('\\') {
            return self.unknown(format!("what the pathspec `{text}` takes in is not known"));
        }
        for (colon, _) in text.match_indices(':').take(4) {
            let after = text[colon + 1..].trim_start_matches('/');
            self.touch(PartKind::Read, &Argument::literal(after), cwd);
        }
        if let Some(wildcard) = text.find(['*', '?', '[']) {
            let folder = text[..wildcard].rfind('/').map_or(".", |slash| &text[..=slash]);
            // A wildcard here can stand for `/` too, so only what follows the last one is sure.
            let tail = text.rfind(['*', '?', ']']).map_or(text, |last| &text[last + 1..]);
            let filter = if tail.contains('/') { tail.into() } else { format!("*{tail}") };
            let shape = Shape::Glob { pattern: text.into(), many: false };
            let glob = Argument { text: text.into(), shape };
            let folders = self.places(PartKind::Read, &Argument::literal(folder), cwd);
            for (kind, ..) in ACCESSES.into_iter().filter(|(_, alone, _)| roles.has(*alone)) {
                self.touch(kind, &glob, cwd);
                self.push_all(kind, argument, folders.iter().flat_map(|f| f.selected(&filter)));
            }
        }
    }

    fn upload(&mut self, argument: &Argument, cwd: Option<&str>) {
        let Some(text) = argument.as_literal() else {
            return self.unknown(format!("`{}` may name a file", argument.text));
        };
        let named = text
            .split_once('@')
            .filter(|(name, _)| !name.trim_end_matches('=').contains(['=', ':', ' ']));
        if let Some((_, files)) = named.or_else(|| text.split_once("=<")) {
            for file in files.split([';', ',']) {
                self.touch(PartKind::Read, &Argument::literal(file.trim_matches('"')), cwd);
            }
        }
    }

    /// With `web`, an address without a scheme is a web address, and otherwise `HOST:PATH`.
    fn fetch(&mut self, argument: &Argument, web: bool) {
        let text = &*argument.text;
        let address = match text.split_once("://") {
            Some((scheme, _)) if !scheme.contains(['/', '.', '?', '@']) => text.into(),
            _ if web => format!("http://{text}"),
            _ => format!("ssh://{}", text.replacen(':', "/", 1)),
        };
        // Programs differ from the URL standard, and from each other, on these.
        let authority = address.split('/').nth(2).unwrap_or("");
        let plain = !authority.is_empty()
            && !authority.contains(['{', '*', '%'])
            && !text.contains(|c: char| c == '\\' || c.is_control())
            && !matches!(argument.shape, Shape::Found(_));
        let part = match parse_url(&address).filter(|_| plain) {
            Some(url) => Part::new(PartKind::Fetch, Value::Url(Arc::new(url))),
            None => Part::unknown("the address can't be read"),
        };
        self.push(Part { operand: text.into(), ..part });
    }
}

fn name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or("")
}

fn is_remote(text: &str) -> bool {
    text.split_once(':').is_some_and(|(host, _)| !host.is_empty() && !host.contains('/'))
}
