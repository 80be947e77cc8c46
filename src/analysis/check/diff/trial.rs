//! From the values of a model to a request that may have them.

use std::sync::LazyLock;

use serde_json::Value as Json;

use super::example::{ExampleRequest, ExampleSender, Values};
use crate::analysis::explore::sample;
use crate::analysis::solver::{BASES, Input, Model};
use crate::base::value::{RecordType, Type, TypedValue, Value};
use crate::engine::parts::PartKind;
use crate::engine::policy::{Fact, Field, Policy, Tool, ToolAction};

/// What a trial sends.
#[derive(Clone, Copy)]
pub(super) enum Aim<'a> {
    Op(&'a str),
    /// A call that has a part of this kind. With no name, of a tool that is not declared.
    Call(Option<&'a str>, PartKind),
    /// Nothing, so that only trips act.
    Trips,
}

/// A session, and a request in it.
#[derive(Clone, Default)]
pub(super) struct Trial {
    pub session: Values,
    pub request: Option<ExampleRequest>,
}

impl Trial {
    /// `policy` says what arguments the request takes.
    pub fn new(policy: &Policy, aim: Aim<'_>, model: &Model) -> Self {
        let mut session = Values::new();
        for (input, ty, value) in &model.values {
            let name = match input {
                Input::Var(name) => name.as_str(),
                Input::Fact(Fact::SenderName | Fact::SenderGroups) => continue,
                Input::Fact(fact) => fact.name(),
                _ => continue,
            };
            let value = TypedValue(value, ty).to_json();
            match name.split_once('.') {
                Some((group, fact)) => session.entry(group).or_insert(Json::Null)[fact] = value,
                None => _ = session.insert(name.to_owned(), value),
            }
        }
        Self { session, request: Pieces { policy, model }.request(aim) }
    }
}

/// A request with nothing said but where it is sent from.
pub(super) fn blank() -> ExampleRequest {
    let (cwd, home) = (BASES.cwd.unwrap_or("/").to_owned(), BASES.home.unwrap_or("/").to_owned());
    ExampleRequest { cwd, home, ..ExampleRequest::default() }
}

/// Arguments as JSON, without those that are absent.
pub(super) fn arguments(
    parameters: &RecordType,
    values: impl IntoIterator<Item = Value>,
) -> Values {
    let given = parameters.fields.iter().zip(values).filter(|(_, value)| *value != Value::None);
    given.map(|((name, ty), value)| (name.to_string(), TypedValue(&value, ty).to_json())).collect()
}

struct Pieces<'a> {
    policy: &'a Policy,
    model: &'a Model,
}

impl Pieces<'_> {
    fn request(&self, aim: Aim<'_>) -> Option<ExampleRequest> {
        let policy = self.policy;
        let mut sent =
            ExampleRequest { role: self.text(Input::Role).filter(|it| !it.is_empty()), ..blank() };
        let (name, groups) = (Input::Fact(Fact::SenderName), Input::Fact(Fact::SenderGroups));
        if self.get(&name).or(self.get(&groups)).is_some() {
            let name = self.text(name).unwrap_or_default();
            sent.sender = Some(ExampleSender { name, groups: self.texts(groups) });
        }
        match aim {
            Aim::Trips => return None,
            Aim::Op(name) => {
                let op = *policy.names.ops.get(name)?;
                let first = || Some(policy.role_name(policy.senders(op).next()?).to_owned());
                sent.role =
                    sent.role.filter(|role| policy.find_role(role).is_some()).or_else(first);
                (sent.op, sent.args) =
                    (Some(name.to_owned()), self.arguments(&policy[op].parameters));
            }
            Aim::Call(name, kind) => {
                let name = name.map(str::to_owned).or_else(|| self.text(Input::Tool));
                let name = sent.tool.insert(name.unwrap_or_else(|| "some_tool".to_owned()));
                if let Some(tool) = policy.names.tools.get(name.as_str()).map(|id| &policy[*id]) {
                    sent.args = self.arguments(&tool.parameters);
                    sent.args.extend(self.acting_argument(tool, kind));
                }
                sent.cwd = self.text(Input::Part(Field::Cwd)).unwrap_or(sent.cwd);
            }
        }
        Some(sent)
    }

    fn arguments(&self, parameters: &RecordType) -> Values {
        let values = parameters.fields.iter().map(|(name, ty)| {
            self.get(&Input::Argument(name.clone())).cloned().unwrap_or_else(|| sample(ty))
        });
        arguments(parameters, values)
    }

    /// The argument that gives the tool a part of this kind, unless the model has set it.
    fn acting_argument(&self, tool: &Tool, kind: PartKind) -> Option<(String, Json)> {
        let path = self.text(Input::Part(Field::Path)).unwrap_or_else(|| "/x".to_owned());
        tool.acts.iter().find_map(|(act, place)| {
            let text = match (*act, kind) {
                (ToolAction::Touches(PartKind::Fetch), PartKind::Fetch) => self.url(),
                (ToolAction::Touches(own), _) if own == kind => path.clone(),
                (ToolAction::Searches { .. }, PartKind::Read) => path.clone(),
                (ToolAction::Runs { .. }, _) => self.command(kind, &path),
                (ToolAction::Patches, PartKind::Write | PartKind::Delete) => {
                    let verb = if kind == PartKind::Write { "Add" } else { "Delete" };
                    format!("*** Begin Patch\n*** {verb} File: {path}\n*** End Patch")
                }
                _ => return None,
            };
            let (name, ty) = &tool.parameters.fields[*place];
            let is_list = matches!(ty.present(), Type::List(_));
            let value = if is_list { Json::from([text]) } else { text.into() };
            self.get(&Input::Argument(name.clone())).is_none().then(|| (name.to_string(), value))
        })
    }

    fn url(&self) -> String {
        self.text(Input::Part(Field::Url)).unwrap_or_else(|| {
            let scheme =
                self.text(Input::Part(Field::Scheme)).unwrap_or_else(|| "https".to_owned());
            let host =
                self.text(Input::Part(Field::Host)).unwrap_or_else(|| "example.com".to_owned());
            let port = self.get(&Input::Part(Field::Port)).and_then(Value::as_decimal);
            format!("{scheme}://{host}{}/", port.map(|port| format!(":{port}")).unwrap_or_default())
        })
    }

    /// A shell command with a part of this kind.
    fn command(&self, kind: PartKind, path: &str) -> String {
        let recursive = self.get(&Input::Part(Field::Recursive)) == Some(&Value::Bool(true));
        let named = self.text(Input::Part(Field::Program)).filter(|name| !name.is_empty());
        let usual = || usual_command(kind, recursive);
        let mut words = self.texts(Input::Part(Field::Env));
        words.iter_mut().for_each(|name| name.push_str("=x"));
        words.extend(named.or_else(usual));
        words.extend(self.text(Input::Part(Field::Subcommand)).filter(|word| !word.is_empty()));
        words.extend(
            [Field::Flags, Field::Operands].into_iter().flat_map(|it| self.texts(Input::Part(it))),
        );
        words.extend(match kind {
            PartKind::Read | PartKind::Write | PartKind::Delete => Some(quoted(path)),
            PartKind::Fetch => Some(quoted(&self.url())),
            PartKind::Unknown => Some("$X".to_owned()),
            PartKind::Run | PartKind::Call => None,
        });
        let mut pipeline = self.texts(Input::Part(Field::FedBy));
        pipeline.push(words.join(" "));
        pipeline.join(" | ")
    }

    fn get(&self, input: &Input) -> Option<&Value> {
        self.model.values.iter().find(|(other, ..)| other == input).map(|(.., value)| value)
    }

    fn text(&self, input: Input) -> Option<String> {
        self.get(&input)?.as_str().map(str::to_owned)
    }

    fn texts(&self, input: Input) -> Vec<String> {
        let items = self.get(&input).map_or(&[][..], Value::items);
        items.iter().filter_map(Value::as_str).map(str::to_owned).collect()
    }
}

fn usual_command(kind: PartKind, recursive: bool) -> Option<String> {
    static COMMANDS: LazyLock<toml::Table> =
        LazyLock::new(|| include_str!("commands.toml").parse().unwrap_or_default());
    let deep = COMMANDS.get("recursive").and_then(|it| it.get(kind.name())).filter(|_| recursive);
    deep.or(COMMANDS.get(kind.name()))?.as_str().map(str::to_owned)
}

fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "/._-:".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
