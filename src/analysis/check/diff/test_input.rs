//! Turns the values that the solver suggests into a session and a request.
//!
//! Vars and arguments can be copied as they are. The fields of a part can't be sent directly, so
//! they are worked back into an argument that should give such a part. For example, a part of the
//! kind `delete` with `path = "/srv/x"` and `recursive = true` becomes the command `rm -r /srv/x`.
//! That may miss, which is harmless: every input is checked by the real evaluator.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde_json::Value as Json;

use super::example::{ExampleRequest, ExampleSender};
use crate::analysis::explore::sample_value;
use crate::analysis::solver::{InputValue, PolicyInput, Solution};
use crate::base::value::{RecordType, Type, TypedValue, Value};
use crate::engine::eval::NamedValues;
use crate::engine::parts::PartKind;
use crate::engine::policy::{Fact, Field, Policy, RuleTarget, Tool, ToolAction, ToolId};

/// A session and a request to try on both policies.
#[derive(Clone)]
pub(super) struct TestInput {
    /// How the session differs from a new one.
    pub session: NamedValues,
    /// `None` if nothing is sent, so that only trips act.
    pub request: Option<ExampleRequest>,
}

/// The kind of request that an example is to send.
#[derive(Clone, Copy)]
pub(super) enum ExampleTarget<'a> {
    /// The op of this name.
    Op(&'a str),
    /// A call that has a part of this kind. With no name, it is a call of an undeclared tool.
    Call { tool: Option<&'a str>, kind: PartKind },
    /// No request at all, so that only trips act.
    Trips,
}

impl TestInput {
    /// Builds the input that `solution` describes. `policy` says what arguments the request takes.
    pub fn new(policy: &Policy, target: ExampleTarget<'_>, solution: &Solution) -> Self {
        let builder = ExampleRequestBuilder { policy, solution };
        let request = match target {
            ExampleTarget::Op(name) => builder.op(name),
            ExampleTarget::Call { tool, kind } => Some(builder.call(tool, kind)),
            ExampleTarget::Trips => None,
        };
        Self { session: session_values(solution), request }
    }
}

impl<'a> ExampleTarget<'a> {
    /// Lists a call for each tool and each kind of part to which a rule on `rule_target` applies.
    pub fn calls_covered_by(
        policy: &'a Policy,
        rule_target: RuleTarget,
    ) -> impl Iterator<Item = Self> {
        let declared_tools = (0..policy.tools.len() as u32).map(|index| Some(ToolId(index)));
        let tools = declared_tools.chain([None]).filter(move |tool| match rule_target {
            RuleTarget::Tool(target_tool) => *tool == Some(target_tool),
            _ => true,
        });

        tools.flat_map(move |tool| {
            let kinds =
                part_kinds(policy, tool).into_iter().filter(move |kind| match rule_target {
                    RuleTarget::Kind(target_kind) => *kind == target_kind,
                    _ => true,
                });
            kinds.map(move |kind| Self::Call { tool: tool.map(|id| policy[id].name()), kind })
        })
    }

    /// Tells whether a rule of `policy` on `rule_target` is worth matching for this kind of call.
    pub fn is_covered_by(self, policy: &Policy, rule_target: RuleTarget) -> bool {
        match (rule_target, self) {
            (RuleTarget::Kind(target_kind), Self::Call { kind, .. }) => target_kind == kind,
            (RuleTarget::Tool(id), Self::Call { tool, .. }) => Some(policy[id].name()) == tool,
            _ => rule_target == RuleTarget::Any,
        }
    }
}

/// Returns the kinds of part that a call of `tool` can have. `None` stands for an undeclared tool.
pub(super) fn part_kinds(policy: &Policy, tool: Option<ToolId>) -> BTreeSet<PartKind> {
    match tool {
        Some(tool) => policy.part_kinds_of(tool),
        None => BTreeSet::from([PartKind::Call]),
    }
}

/// Turns one value for each parameter into a JSON object, and leaves out those that are absent.
pub(super) fn arguments_to_json(
    parameters: &RecordType,
    values: impl IntoIterator<Item = Value>,
) -> NamedValues {
    let mut arguments = NamedValues::new();
    for ((name, ty), value) in parameters.fields.iter().zip(values) {
        if value != Value::None {
            arguments.insert(name.to_string(), TypedValue(&value, ty).to_json());
        }
    }
    arguments
}

/// Collects the solution's vars and its facts about the session, in the form of a saved session.
fn session_values(solution: &Solution) -> NamedValues {
    let mut session = NamedValues::new();
    for InputValue { input, ty, value } in &solution.values {
        let name = match input {
            PolicyInput::Var(name) => name.as_str(),
            PolicyInput::Fact(Fact::SenderName | Fact::SenderGroups) => continue,
            PolicyInput::Fact(fact) => fact.name(),
            _ => continue,
        };

        // A fact such as `used.turns` is nested, as `{"used": {"turns": …}}`.
        let value = TypedValue(value, ty).to_json();
        match name.split_once('.') {
            Some((group, fact)) => session.entry(group).or_insert(Json::Null)[fact] = value,
            None => _ = session.insert(name.to_owned(), value),
        }
    }
    session
}

/// Builds a request from a solution, with the simplest value for whatever that leaves out.
struct ExampleRequestBuilder<'a> {
    policy: &'a Policy,
    solution: &'a Solution,
}

impl ExampleRequestBuilder<'_> {
    /// Builds a request for the op `name`, if the policy has one.
    fn op(&self, name: &str) -> Option<ExampleRequest> {
        let policy = self.policy;
        let op = *policy.names.ops.get(name)?;
        let mut request = self.request_with_sender();

        // An op has to come from a declared role.
        let has_declared_role =
            request.role.as_ref().is_some_and(|role| policy.find_role(role).is_some());
        if !has_declared_role {
            request.role = policy.senders(op).next().map(|role| policy.role_name(role).to_owned());
        }
        request.op = Some(name.to_owned());
        request.args = self.arguments(&policy[op].parameters);
        Some(request)
    }

    /// Builds a call that should have a part of this kind.
    fn call(&self, tool_name: Option<&str>, kind: PartKind) -> ExampleRequest {
        let name = tool_name.or_else(|| self.text(PolicyInput::Tool)).unwrap_or("some_tool");
        let mut request = self.request_with_sender();
        request.tool = Some(name.to_owned());

        if let Some(id) = self.policy.names.tools.get(name) {
            let tool = &self.policy[*id];
            request.args = self.arguments(&tool.parameters);
            request.args.extend(self.argument_giving_part(tool, kind));
        }
        if let Some(cwd) = self.part_text(Field::Cwd) {
            request.cwd = cwd.to_owned();
        }
        request
    }

    /// Starts a request with the role and the sender that the solution gives, if any.
    fn request_with_sender(&self) -> ExampleRequest {
        let mut request = ExampleRequest::blank();
        request.role =
            self.text(PolicyInput::Role).filter(|role| !role.is_empty()).map(str::to_owned);

        let name = PolicyInput::Fact(Fact::SenderName);
        let groups = PolicyInput::Fact(Fact::SenderGroups);
        if self.solution.value_of(&name).is_some() || self.solution.value_of(&groups).is_some() {
            let name = self.text(name).unwrap_or_default().to_owned();
            request.sender = Some(ExampleSender { name, groups: self.texts(groups) });
        }
        request
    }

    fn arguments(&self, parameters: &RecordType) -> NamedValues {
        let values = parameters.fields.iter().map(|(name, ty)| {
            match self.solution.value_of(&PolicyInput::Argument(name.clone())) {
                Some(value) => value.clone(),
                None => sample_value(ty),
            }
        });
        arguments_to_json(parameters, values)
    }

    /// Returns the name and the value of an argument that gives a call of `tool` a part of this
    /// kind. An argument to which the solution gives a value is left alone.
    fn argument_giving_part(&self, tool: &Tool, kind: PartKind) -> Option<(String, Json)> {
        tool.actions.iter().find_map(|(action, index)| {
            let (name, ty) = &tool.parameters.fields[*index];
            if self.solution.value_of(&PolicyInput::Argument(name.clone())).is_some() {
                return None;
            }

            let text = self.text_giving_part(*action, kind)?;
            let value = match ty.non_optional() {
                Type::List(_) => Json::from([text]),
                _ => Json::from(text),
            };
            Some((name.to_string(), value))
        })
    }

    /// Returns a text from which `action` makes a part of this kind, if it can make one.
    fn text_giving_part(&self, action: ToolAction, kind: PartKind) -> Option<String> {
        let path = self.part_text(Field::Path).unwrap_or("/x");
        let patch = |verb: &str| format!("*** Begin Patch\n*** {verb} File: {path}\n*** End Patch");
        match (action, kind) {
            (ToolAction::Touches(PartKind::Fetch), PartKind::Fetch) => Some(self.url()),
            (ToolAction::Touches(touched), _) if touched == kind => Some(path.to_owned()),
            (ToolAction::Searches { .. }, PartKind::Read) => Some(path.to_owned()),
            (ToolAction::Runs { .. }, _) => Some(self.shell_command(kind, path)),
            (ToolAction::Patches, PartKind::Write) => Some(patch("Add")),
            (ToolAction::Patches, PartKind::Delete) => Some(patch("Delete")),
            _ => None,
        }
    }

    fn url(&self) -> String {
        if let Some(url) = self.part_text(Field::Url) {
            return url.to_owned();
        }

        let scheme = self.part_text(Field::Scheme).unwrap_or("https");
        let host = self.part_text(Field::Host).unwrap_or("example.com");
        match self.solution.value_of(&PolicyInput::Part(Field::Port)).and_then(Value::as_decimal) {
            Some(port) => format!("{scheme}://{host}:{port}/"),
            None => format!("{scheme}://{host}/"),
        }
    }

    /// Builds a shell command that has a part of this kind, in the form
    /// `FED_BY | ENV=x PROGRAM SUBCOMMAND FLAGS OPERANDS PATH`.
    fn shell_command(&self, kind: PartKind, path: &str) -> String {
        let env_names = self.texts(PolicyInput::Part(Field::Env));
        let mut words: Vec<String> = env_names.iter().map(|name| format!("{name}=x")).collect();

        match self.part_text(Field::Program) {
            Some(program) if !program.is_empty() => words.push(program.to_owned()),
            _ => words.extend(self.typical_command(kind)),
        }
        if let Some(subcommand) = self.part_text(Field::Subcommand)
            && !subcommand.is_empty()
        {
            words.push(subcommand.to_owned());
        }
        words.extend(self.texts(PolicyInput::Part(Field::Flags)));
        words.extend(self.texts(PolicyInput::Part(Field::Operands)));

        match kind {
            PartKind::Read | PartKind::Write | PartKind::Delete => words.push(shell_quote(path)),
            PartKind::Fetch => words.push(shell_quote(&self.url())),
            // A variable whose value is not known makes a part of the kind `unknown`.
            PartKind::Unknown => words.push("$X".to_owned()),
            PartKind::Run | PartKind::Call => {}
        }

        let mut pipeline = self.texts(PolicyInput::Part(Field::FedBy));
        pipeline.push(words.join(" "));
        pipeline.join(" | ")
    }

    /// Looks up a command that gives a part of this kind, for when no rule names a program.
    fn typical_command(&self, kind: PartKind) -> Option<String> {
        static COMMANDS: LazyLock<toml::Table> =
            LazyLock::new(|| include_str!("commands.toml").parse().unwrap_or_default());

        let mut command = COMMANDS.get(kind.name());
        if self.solution.value_of(&PolicyInput::Part(Field::Recursive)) == Some(&Value::Bool(true))
        {
            let recursive_command =
                COMMANDS.get("recursive").and_then(|table| table.get(kind.name()));
            command = recursive_command.or(command);
        }
        Some(command?.as_str()?.to_owned())
    }

    fn part_text(&self, field: Field) -> Option<&str> {
        self.text(PolicyInput::Part(field))
    }

    fn text(&self, input: PolicyInput) -> Option<&str> {
        self.solution.value_of(&input)?.as_str()
    }

    fn texts(&self, input: PolicyInput) -> Vec<String> {
        let Some(list) = self.solution.value_of(&input) else { return Vec::new() };
        list.items().iter().filter_map(Value::as_str).map(str::to_owned).collect()
    }
}

fn shell_quote(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "/._-:".contains(c));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
