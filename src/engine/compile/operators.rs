//! The types of the binary operators, and the forms in which they are quickest to evaluate.

use std::sync::Arc;

use super::Compiler;
use super::expr::{Checked, Context, Spelling, folded};
use crate::base::limits;
use crate::base::value::{Type, Value, host, path};
use crate::engine::policy::{Arithmetic, Comparison, Expr, Matcher, Patterns, Read};
use crate::engine::syntax::tree::{self, Operator};

/// A constant list longer than this is searched by hash.
const LONGEST_SCAN: usize = 8;

type Operands = [tree::Expr; 2];

impl Compiler<'_> {
    pub(super) fn binary(
        &mut self,
        operator: Operator,
        operands: &Operands,
        hint: Option<&Type>,
        context: &mut Context,
    ) -> Checked {
        let comparison = match operator {
            Operator::Times => return self.arithmetic(Arithmetic::Multiply, operands, context),
            Operator::Plus => return self.arithmetic(Arithmetic::Add, operands, context),
            Operator::Minus => return self.arithmetic(Arithmetic::Subtract, operands, context),
            Operator::Fallback => return self.fallback(operands, hint, context),
            Operator::In => return (self.membership(operands, context), Type::Bool),
            Operator::Matches | Operator::IMatches | Operator::Under | Operator::Inside => {
                return (self.matching(operator, operands, context), Type::Bool);
            }
            // The tree holds these as chains.
            Operator::And | Operator::Or => return Self::FAILED,
            Operator::Equal => Comparison::Equal,
            Operator::Unequal => Comparison::Unequal,
            Operator::Less => Comparison::Less,
            Operator::AtMost => Comparison::AtMost,
            Operator::Greater => Comparison::Greater,
            Operator::AtLeast => Comparison::AtLeast,
        };
        (self.comparison(comparison, operands, context), Type::Bool)
    }

    fn arithmetic(
        &mut self,
        operator: Arithmetic,
        [left, right]: &Operands,
        context: &mut Context,
    ) -> Checked {
        let ((a, a_type), (b, b_type)) =
            (self.infer(left, None, context), self.infer(right, None, context));
        let scales = operator == Arithmetic::Multiply;
        let ty = match (&a_type, &b_type) {
            (Type::Int, Type::Int) => Type::Int,
            (Type::Int | Type::Decimal, Type::Int | Type::Decimal) => Type::Decimal,
            (Type::Duration, Type::Duration) if !scales => Type::Duration,
            (Type::Duration, Type::Int) | (Type::Int, Type::Duration) if scales => Type::Duration,
            (Type::Duration, _) => {
                return self.mismatch(right, &b_type, if scales { "`int`" } else { "`duration`" });
            }
            (Type::Int | Type::Decimal, _) => return self.mismatch(right, &b_type, "a number"),
            _ => return self.mismatch(left, &a_type, "a number or a duration"),
        };
        (
            folded(Expr::Arithmetic {
                operator,
                exact: ty == Type::Decimal,
                operands: Box::new([a, b]),
            }),
            ty,
        )
    }

    fn fallback(
        &mut self,
        [left, right]: &Operands,
        hint: Option<&Type>,
        context: &mut Context,
    ) -> Checked {
        let (first, first_type) = self.optional(left, hint, context);
        let (second, second_type) = self.infer(right, Some(first_type.present()), context);
        match first_type.present().join(&second_type) {
            Some(ty) => (Expr::Fallback(Box::new([first, second])), ty),
            None => self.mismatch(right, &second_type, &format!("`{}`", first_type.present())),
        }
    }

    /// Both operands. The one that has a type of its own goes first, and `hint` makes the other's from it.
    fn both(
        &mut self,
        operands: &Operands,
        hint: fn(&Type, usize) -> Option<Type>,
        context: &mut Context,
    ) -> [Checked; 2] {
        let first = usize::from(
            self.is_pliable(&operands[0], context) && !self.is_pliable(&operands[1], context),
        );
        let leading = self.infer(&operands[first], None, context);
        let following = self.infer(&operands[1 - first], hint(&leading.1, first).as_ref(), context);
        if first == 0 { [leading, following] } else { [following, leading] }
    }

    fn comparison(
        &mut self,
        comparison: Comparison,
        operands: &Operands,
        context: &mut Context,
    ) -> Expr {
        let [(a, a_type), (b, b_type)] =
            self.both(operands, |ty, _| Some(ty.present().clone()), context);
        let is_equality = matches!(comparison, Comparison::Equal | Comparison::Unequal);
        if is_equality && b == Expr::Const(Value::None) && a_type.is_optional() {
            let has = Expr::Has(Box::new(a));
            return if comparison == Comparison::Equal { Expr::Not(Box::new(has)) } else { has };
        }
        if b == Self::IN_ERROR {
            return b;
        }
        let is_ordered = match &a_type {
            Type::Enum(values) => *values != self.role_type,
            ty => matches!(ty, Type::Int | Type::Decimal | Type::Duration),
        };
        if a_type.is_optional() || !(is_equality || is_ordered) {
            let wanted = if is_equality { "a value" } else { "a number, a duration or an enum" };
            return self.mismatch(&operands[0], &a_type, wanted).0;
        }
        if b_type.is_optional() || a_type.join(&b_type).is_none() {
            return self.mismatch(&operands[1], &b_type, &format!("`{a_type}`")).0;
        }
        let (subject, comparison, other, written) =
            if matches!(a, Expr::Const(_)) || (b.is_host() && !a.is_host()) {
                (b, comparison.mirrored(), a, &operands[0])
            } else {
                (a, comparison, b, &operands[1])
            };
        match (self.spelt_like(&subject, other, written), subject) {
            (Expr::Const(value), Expr::Read(read)) => Expr::Test(read, comparison, value),
            (other, subject) if needs_parsing(&subject, &other) => {
                let is_same = among_hosts(subject, other);
                if comparison == Comparison::Equal { is_same } else { Expr::Not(Box::new(is_same)) }
            }
            (other, subject) => Expr::Compare(comparison, Box::new([subject, other])),
        }
    }

    fn membership(&mut self, operands: &Operands, context: &mut Context) -> Expr {
        let hint = |ty: &Type, first| {
            Some(if first == 0 { ty.present().clone().list() } else { ty.item().clone() })
        };
        let [(item, item_type), (list, list_type)] = self.both(operands, hint, context);
        if item_type.is_optional() {
            return self.mismatch(&operands[0], &item_type, "a value").0;
        }
        if !matches!(&list_type, Type::List(listed) if listed.join(&item_type).is_some()) {
            let wanted = if item_type == Type::Never {
                "a list".to_owned()
            } else {
                format!("`[{item_type}]`")
            };
            return self.mismatch(&operands[1], &list_type, &wanted).0;
        }
        match self.spelt_like(&item, list, &operands[1]) {
            Expr::Const(Value::List(items)) if items.len() > LONGEST_SCAN => {
                let make =
                    || (Value::List(items.clone()), Arc::new(items.iter().cloned().collect()));
                Expr::InSet(
                    Box::new(item),
                    Arc::clone(&self.sets.entry(items.as_ptr().addr()).or_insert_with(make).1),
                )
            }
            list if needs_parsing(&item, &list) => among_hosts(item, list),
            list => Expr::In(Box::new([item, list])),
        }
    }

    /// A constant that is compared with a host, spelt as parsed hosts are.
    fn spelt_like(&mut self, subject: &Expr, other: Expr, written: &tree::Expr) -> Expr {
        let (true, Expr::Const(value)) = (subject.is_host(), &other) else { return other };
        self.respell(value, Spelling::Host, |it| {
            let hosts = value.items().iter().filter_map(Value::as_str).map(domain);
            match (hosts.collect::<Result<Arc<[Value]>, _>>(), value) {
                (Ok(hosts), Value::List(_)) => Expr::Const(Value::List(hosts.into())),
                (Ok(hosts), _) => Expr::Const(hosts.first().unwrap_or(value).clone()),
                (Err(why), _) => {
                    it.error("bad-pattern", why, written.span);
                    Self::IN_ERROR
                }
            }
        })
    }

    fn matching(&mut self, operator: Operator, operands: &Operands, context: &mut Context) -> Expr {
        let hint = |ty: &Type, first| (first == 1).then(|| ty.item().clone());
        let [(subject, subject_type), (patterns, patterns_type)] =
            self.both(operands, hint, context);
        let ignore_case = operator == Operator::IMatches || subject.is_host();
        let matcher = match (&subject_type, operator == Operator::Under) {
            (Type::Path, _) if operator == Operator::Inside => Matcher::FolderGlob,
            _ if operator == Operator::Inside => {
                return self.mismatch(&operands[0], &subject_type, "a path").0;
            }
            (Type::Path, true) if *patterns_type.item() == Type::Path => Matcher::ResolvedFolder,
            (Type::Path, true) => Matcher::Folder,
            (Type::Path, false) => Matcher::PathGlob { ignore_case },
            (Type::Text, true) => Matcher::Domain,
            (Type::Text | Type::Url, false) => Matcher::TextGlob { ignore_case },
            (_, true) => return self.mismatch(&operands[0], &subject_type, "a path or a host").0,
            (_, false) => {
                return self.mismatch(&operands[0], &subject_type, "text, a path or a URL").0;
            }
        };
        if !patterns_type.item().fits(&Type::Text)
            && (patterns_type.item(), &subject_type) != (&Type::Path, &Type::Path)
        {
            return self.mismatch(&operands[1], &patterns_type, "text, or a list of texts").0;
        }
        let patterns = match patterns {
            Expr::Const(Value::Unknown) => return Self::IN_ERROR,
            Expr::Const(texts) => self.shared_patterns(matcher, texts, subject.is_host()),
            computed => {
                if let (Expr::Read(Read::Var(var)), true) = (&computed, matcher.can_fail()) {
                    let matchers = &mut self.vars[var.index()].matchers;
                    matchers.extend((!matchers.contains(&matcher)).then_some(matcher));
                }
                Ok(Patterns::Computed(matcher, Box::new(computed)))
            }
        };
        match patterns {
            Ok(patterns) => Expr::Match(Box::new(subject), patterns),
            Err(why) => {
                self.error("bad-pattern", why, operands[1].span);
                Self::IN_ERROR
            }
        }
    }

    fn shared_patterns(
        &mut self,
        matcher: Matcher,
        texts: Value,
        of_host: bool,
    ) -> Result<Patterns, String> {
        let Value::List(items) = &texts else {
            return fixed_patterns(matcher, texts.items(), of_host, &mut self.copied);
        };
        let key = (items.as_ptr().addr(), matcher, of_host);
        if let Some((_, patterns)) = self.patterns.get(&key) {
            return Ok(patterns.clone());
        }
        let patterns = fixed_patterns(matcher, items, of_host, &mut self.copied)?;
        self.patterns.insert(key, (texts, patterns.clone()));
        Ok(patterns)
    }
}

/// `copied` counts what braces expand to.
fn fixed_patterns(
    matcher: Matcher,
    values: &[Value],
    of_host: bool,
    copied: &mut usize,
) -> Result<Patterns, String> {
    let texts = || values.iter().filter_map(Value::as_str);
    let is_folder = matches!(matcher, Matcher::Folder | Matcher::ResolvedFolder);
    if let Some(glob) = texts().find(|text| is_folder && text.contains('*')) {
        return Err(format!("`under` takes a folder, and `{glob}` is a glob: use `matches`"));
    }
    if matcher == Matcher::Domain {
        return texts()
            .map(domain)
            .collect::<Result<_, _>>()
            .map(searchable)
            .map(Patterns::Domains);
    }
    if let Some(glob) = texts().find(|text| of_host && (!text.is_ascii() || text.contains('/'))) {
        return Err(format!(
            "`{glob}` matches no host: one has no `/`, and is spelt in ASCII (`under` takes any spelling)"
        ));
    }
    if is_folder && texts().all(|text| text.starts_with('/')) {
        let folders = texts().map(|text| Value::Text(path::join("/", text)));
        return Ok(Patterns::Folders(searchable(folders.collect())));
    }
    let anchored = matches!(matcher, Matcher::TextGlob { .. })
        || texts().all(|text| text.starts_with('/') || text.starts_with("**"));
    let counted = |text: &str| {
        const BYTES_OF_A_WAY: usize = 256;
        let pattern = matcher.pattern(text)?;
        let copies = pattern.ways() - 1;
        *copied += copies * (text.len() + BYTES_OF_A_WAY);
        if copies > 0 && *copied > limits::MAX_COPIED_BYTES {
            let most = limits::MAX_COPIED_BYTES >> 20;
            return Err(format!("the braces in the policy's globs give more than {most} MiB"));
        }
        Ok(pattern)
    };
    Ok(Patterns::Fixed { patterns: texts().map(counted).collect::<Result<_, _>>()?, anchored })
}

fn searchable(mut texts: Arc<[Value]>) -> Arc<[Value]> {
    if texts.len() > Patterns::LONGEST_SCAN {
        Arc::make_mut(&mut texts).sort_unstable_by(|a, b| a.as_str().cmp(&b.as_str()));
    }
    texts
}

/// A host or a domain, spelt as parsed hosts are.
fn domain(text: &str) -> Result<Value, String> {
    match host::parse(text) {
        _ if text.starts_with(['/', '~']) => {
            Err(format!("`{text}` is a folder, and the left side is text: give it the type `path`"))
        }
        Some(host) => Ok(Value::text(host)),
        None => Err(format!(
            "`{text}` is not a host: write it bare, as in \"example.com\", which with `under` takes its subdomains too"
        )),
    }
}

/// Whether a host is compared with text that is known only later, and may be spelt otherwise.
fn needs_parsing(subject: &Expr, other: &Expr) -> bool {
    subject.is_host() && !other.is_host() && !matches!(other, Expr::Const(_))
}

fn among_hosts(host: Expr, texts: Expr) -> Expr {
    Expr::Match(Box::new(host), Patterns::Computed(Matcher::Host, Box::new(texts)))
}
