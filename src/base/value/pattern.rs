//! Globs and folders, as the right side of `matches`, `imatches` and `under`.

mod braces;
mod compare;
mod extent;
mod name;
mod pairs;
mod sequence;

use smallvec::{SmallVec, smallvec};

use super::path::{self, BaseDirs};
use super::{Text, Truth};
pub(crate) use braces::expand as expand_braces;
pub(crate) use extent::Extent;
use name::{Name, Tokens};
pub(crate) use name::{escape, has_wildcard, unescape};
pub(crate) use pairs::MatchInput;
use pairs::Pairs;

/// A set of texts or of paths. Matching allocates nothing, and takes time in proportion to the
/// pattern's length times the subject's at worst.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pattern {
    /// One for each way through the braces.
    choices: Choices,
    ignore_case: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Choices {
    Texts(Box<[(Pairs, Name)]>),
    Paths(SmallVec<[Route; 1]>),
}

/// A path glob without braces.
#[derive(Clone, Debug, PartialEq)]
struct Route {
    anchor: Anchor,
    /// How many folders above the anchor it starts.
    ups: usize,
    /// The literal components that come first, each after a `/`.
    prefix: Text,
    steps: Box<[Step]>,
    /// What every match holds, and what it holds in names that begin with a dot.
    pairs: Pairs,
    hidden_pairs: Pairs,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Anchor {
    Root,
    Cwd,
    Home,
}

#[derive(Clone, Debug, PartialEq)]
enum Step {
    Name(Name),
    /// Any number of components, or none.
    Deep,
}

impl Pattern {
    /// A glob over paths, in which `*` stops at `/`.
    pub fn path_glob(text: &str, ignore_case: bool) -> Result<Self, String> {
        let routes = braces::expand(text)?.into_iter().map(|choice| Route::glob(&choice));
        let routes = routes.map(|route| route.map(Route::with_pairs));
        Ok(Self { choices: Choices::Paths(routes.collect::<Result<_, _>>()?), ignore_case })
    }

    /// A glob over any text.
    pub fn text_glob(text: &str, ignore_case: bool) -> Result<Self, String> {
        let names = braces::expand(text)?.into_iter().map(|choice| Name::checked(&choice));
        let names = names.map(|name| name.map(|name| (name.tokens().pairs(), name)));
        Ok(Self { choices: Choices::Texts(names.collect::<Result<_, _>>()?), ignore_case })
    }

    /// A folder and all that it holds. No character of `text` is a wildcard.
    pub fn folder(text: &str) -> Result<Self, String> {
        let mut route = Route::new(text, |name| Ok(Step::Name(Name::literal(name))))?;
        route.steps = Box::new([Step::Deep]);
        Ok(Self { choices: Choices::Paths(smallvec![route]), ignore_case: false })
    }

    /// Whether `subject`, which is resolved if it is a path, is in the set. That is unknown only
    /// where it depends on a base that is missing.
    pub fn matches(&self, subject: &MatchInput<'_>, bases: BaseDirs<'_>) -> Truth {
        match &self.choices {
            Choices::Texts(names) => {
                let mut likely = names.iter().filter(|(pairs, _)| subject.may_hold(*pairs));
                likely.any(|(_, name)| name.matches(subject.text, self.ignore_case)).into()
            }
            Choices::Paths(routes) => {
                let likely = routes.iter().filter(|route| subject.may_hold(route.pairs));
                best(likely.map(|route| route.matches(subject.text, bases, self.ignore_case)))
            }
        }
    }

    /// How many ways there are through its braces.
    pub fn ways(&self) -> usize {
        match &self.choices {
            Choices::Texts(names) => names.len(),
            Choices::Paths(routes) => routes.len(),
        }
    }

    /// A resolved folder, other than the root, that every match is at or under.
    pub fn literal_folder(&self) -> Option<&str> {
        let Choices::Paths(routes) = &self.choices else { return None };
        if self.ignore_case || routes.iter().any(|route| route.anchor != Anchor::Root) {
            return None;
        }
        let mut folder = routes.first()?.prefix.as_str();
        while !routes.iter().all(|route| path::is_under(&route.prefix, folder)) {
            folder = parent(folder);
        }
        Some(folder).filter(|folder| !folder.is_empty())
    }
}

impl Route {
    fn glob(text: &str) -> Result<Self, String> {
        let step = |name: &str| match name {
            "**" => Ok(Step::Deep),
            name => Name::checked(name).map(Step::Name),
        };
        match text.strip_prefix("**") {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                Self::new(&format!("/{text}"), step)
            }
            Some(rest) => Self::new(&format!("/**/*{rest}"), step),
            None => Self::new(text, step),
        }
    }

    fn new(text: &str, step: impl Fn(&str) -> Result<Step, String>) -> Result<Self, String> {
        // What no bases could make a path of is no pattern either.
        path::resolve(text, BaseDirs { cwd: Some("/"), home: Some("/") })?;
        let (anchor, rest) = match text.as_bytes() {
            [b'/', ..] => (Anchor::Root, text),
            [b'~'] | [b'~', b'/', ..] => (Anchor::Home, &text[1..]),
            _ => (Anchor::Cwd, text),
        };
        let (mut ups, mut prefix, mut steps) = (0, Text::default(), Vec::new());
        for component in components(rest).filter(|component| *component != ".") {
            if component == ".." {
                match steps.pop() {
                    Some(Step::Deep) => return Err("`..` can't follow `**`".into()),
                    Some(Step::Name(_)) => {}
                    None if prefix.is_empty() => ups += 1,
                    None => prefix.truncate(parent(&prefix).len()),
                }
                continue;
            }
            match step(component)? {
                Step::Name(Name::Literal(name)) if steps.is_empty() => {
                    prefix.push('/');
                    prefix.push_str(&name);
                }
                step => steps.push(step),
            }
        }
        let [pairs, hidden_pairs] = [Pairs::default(); 2];
        Ok(Self { anchor, ups, prefix, steps: steps.into(), pairs, hidden_pairs })
    }

    fn with_pairs(mut self) -> Self {
        let names = self.steps.iter().filter_map(|step| match step {
            Step::Name(name) => Some(name.tokens()),
            Step::Deep => None,
        });
        for name in components(&self.prefix).map(Tokens::literal).chain(names) {
            let pairs = name.pairs();
            self.pairs = self.pairs.with(pairs);
            if name.is_hidden() {
                self.hidden_pairs = self.hidden_pairs.with(pairs);
            }
        }
        self
    }

    /// The folder that the prefix starts from, with the root as the empty text.
    #[inline]
    fn base<'a>(&self, bases: BaseDirs<'a>) -> Option<&'a str> {
        let base = match self.anchor {
            Anchor::Root => return Some(""),
            Anchor::Cwd => bases.cwd?,
            Anchor::Home => bases.home?,
        };
        Some((0..self.ups).fold(base.trim_end_matches('/'), |base, _| parent(base)))
    }

    #[inline]
    fn matches(&self, subject: &str, bases: BaseDirs<'_>, ignore_case: bool) -> Truth {
        let from_base = |rest| {
            strip_folder(rest, &self.prefix, ignore_case)
                .is_some_and(|rest| steps_match(&self.steps, rest, ignore_case))
        };
        let Some(base) = self.base(bases) else {
            let mut rests = subject.match_indices('/').map(|(at, _)| &subject[at..]).chain([""]);
            return if rests.any(from_base) { Truth::Unknown } else { Truth::False };
        };
        strip_folder(subject, base, ignore_case).is_some_and(from_base).into()
    }
}

/// Whether `glob` takes `name` in some letter case, or can't be read.
pub(crate) fn may_match(glob: &str, name: &str) -> bool {
    let takes =
        |glob: Pattern| glob.matches(&MatchInput::new(name), BaseDirs::default()) == Truth::True;
    Pattern::text_glob(glob, true).ok().is_none_or(takes)
}

/// `or` over `truths`.
#[inline]
fn best(mut truths: impl Iterator<Item = Truth>) -> Truth {
    let unsettled = truths
        .try_fold(Truth::False, |best, truth| (truth != Truth::True).then_some(best.max(truth)));
    unsettled.unwrap_or(Truth::True)
}

#[inline]
fn steps_match(steps: &[Step], rest: &str, ignore_case: bool) -> bool {
    match steps {
        [Step::Deep] => true,
        [Step::Deep, Step::Name(name)] => {
            components(rest).next_back().is_some_and(|last| name.matches(last, ignore_case))
        }
        _ => sequence::covers(
            steps.iter(),
            components(rest),
            |step| matches!(step, Step::Deep),
            |step, component| matches!(step, Step::Name(n) if n.matches(component, ignore_case)),
        ),
    }
}

/// What follows `folder` in `path`, if `path` is at or under it. The root is the empty text.
#[inline]
fn strip_folder<'a>(path: &'a str, folder: &str, ignore_case: bool) -> Option<&'a str> {
    let rest = match ignore_case {
        true => name::strip_prefix_folded(path, folder)?,
        false => path.strip_prefix(folder)?,
    };
    (rest.is_empty() || rest.starts_with('/')).then_some(rest)
}

#[inline]
fn components(path: &str) -> impl DoubleEndedIterator<Item = &str> + Clone {
    // Components are short, so a plain scan beats the setup of a search.
    path.split(['/']).filter(|component| !component.is_empty())
}

fn parent(folder: &str) -> &str {
    &folder[..folder.rfind('/').unwrap_or(0)]
}

#[cfg(test)]
mod tests;
