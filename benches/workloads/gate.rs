//! Workloads of rules on tool calls. A fifth of the rules refuse. A call passes if a passing rule
//! matches it and no refusing rule does.

use serde_json::json;

use super::{REQUESTS, Random, join};

/// The values of `region`.
pub const REGIONS: [&str; 8] =
    ["us-east", "us-west", "eu-west", "eu-north", "ap-south", "ap-east", "sa-east", "af-south"];
/// The values of `mode`.
pub const MODES: [&str; 4] = ["read", "write", "append", "delete"];

/// Rules, and calls of which about half pass.
pub struct Gate {
    /// Every tool takes `file`, `amount`, `region` and `mode`.
    pub tools: Vec<Tool>,
    /// Each call as JSON.
    pub requests: Vec<String>,
}

/// A tool and the rules on it.
pub struct Tool {
    /// The tool's name.
    pub name: String,
    /// The rules on the tool.
    pub rules: Vec<Rule>,
}

/// A rule, which matches when all of its tests hold.
#[derive(Clone)]
pub struct Rule {
    /// Whether it refuses the calls that it matches.
    pub refuses: bool,
    /// One to three tests, each of a different argument.
    pub tests: Vec<Test>,
}

/// A test of one argument.
#[derive(Clone)]
pub enum Test {
    /// `file` lies in this folder.
    Folder(String),
    /// `amount` is at most this.
    AtMost(i64),
    /// `region` is one of these.
    Region(Vec<&'static str>),
    /// `mode` is this.
    Mode(&'static str),
}

impl Gate {
    /// Generates `rule_count` random rules, five to a tool, on at least four tools.
    pub fn many_tools(rule_count: usize) -> Self {
        let mut random = Random(2);
        let tool_count = (rule_count / 5).max(4);
        let new_tool = |at| Tool { name: format!("tool_{at}"), rules: Vec::new() };
        let mut tools: Vec<Tool> = (0..tool_count).map(new_tool).collect();

        for index in 0..rule_count {
            let test_count = 1 + random.below(3);
            let arguments = random.pick_distinct(test_count, &Argument::ALL);
            let tests = arguments
                .into_iter()
                .map(|argument| Test::generate(argument, &mut random))
                .collect();
            tools[index % tool_count].rules.push(Rule { refuses: random.chance(20), tests });
        }
        Self::with_requests(tools, random)
    }

    /// Generates `rule_count` rules on one tool, which differ only by folder.
    pub fn one_tool(rule_count: usize) -> Self {
        let project_folder =
            |index: usize| format!("/srv/team{}/project{}", index / 100, index % 100);
        let new_rule = |index| {
            // Each refusal covers a subfolder of the folder that the rule before it allows.
            let refuses = index % 5 == 4;
            let folder = if refuses {
                project_folder(index - 1) + "/secrets"
            } else {
                project_folder(index)
            };
            Rule { refuses, tests: vec![Test::Folder(folder)] }
        };

        let tool = Tool { name: "tool_0".into(), rules: (0..rule_count).map(new_rule).collect() };
        Self::with_requests(vec![tool], Random(3))
    }

    /// Completes a workload with random calls of `tools`.
    fn with_requests(tools: Vec<Tool>, mut random: Random) -> Self {
        let requests =
            (0..REQUESTS).map(|_| random_request(random.pick(&tools), &mut random)).collect();
        Self { tools, requests }
    }

    /// Returns each rule, with the name of its tool.
    pub fn rules(&self) -> impl Iterator<Item = (&str, &Rule)> {
        self.tools.iter().flat_map(|tool| tool.rules.iter().map(|rule| (&*tool.name, rule)))
    }

    /// Returns the policy in opgate's language.
    pub fn policy(&self) -> String {
        let tools = join(&self.tools, "\n", |tool| {
            format!("tool {}(file: path, amount: int, region: text, mode: text)", tool.name)
        });
        let rules = join(self.rules().enumerate(), "\n", |(at, (tool, rule))| {
            let verdict = if rule.refuses { "fail DENIED" } else { "pass" };
            let when = join(&rule.tests, " and ", Test::condition);
            format!("rule r{at}: {verdict} on {tool} when {when}")
        });
        format!("reason DENIED \"a rule refuses this call\"\n{tools}\n{rules}\n")
    }
}

/// One of the arguments that every tool takes.
#[derive(Clone, Copy)]
enum Argument {
    File,
    Amount,
    Region,
    Mode,
}

impl Argument {
    const ALL: [Self; 4] = [Self::File, Self::Amount, Self::Region, Self::Mode];
}

impl Test {
    /// Generates a random test of `argument`.
    fn generate(argument: Argument, random: &mut Random) -> Self {
        match argument {
            Argument::File => {
                Self::Folder(format!("/srv/team{}/project{}", random.below(20), random.below(20)))
            }
            Argument::Amount => Self::AtMost(50 + random.below(450) as i64),
            Argument::Region => Self::Region(random.pick_distinct(3, &REGIONS)),
            Argument::Mode => Self::Mode(MODES[random.below(MODES.len())]),
        }
    }

    /// Returns the test as a condition in opgate's language.
    fn condition(&self) -> String {
        match self {
            Self::Folder(folder) => format!("args.file under {folder:?}"),
            Self::AtMost(most) => format!("args.amount <= {most}"),
            Self::Region(regions) => format!("args.region in {regions:?}"),
            Self::Mode(mode) => format!("args.mode == {mode:?}"),
        }
    }
}

/// Generates a call of `tool` as JSON. Its arguments are random, but in three calls of five they
/// are then changed to meet one of the tool's rules.
fn random_request(tool: &Tool, random: &mut Random) -> String {
    let mut folder = format!("/srv/team{}/scratch{}", random.below(100), random.below(100));
    let mut amount = random.below(1_000);
    let mut region = *random.pick(&REGIONS);
    let mut mode = *random.pick(&MODES);

    if random.chance(60) {
        for test in &random.pick(&tool.rules).tests {
            match test {
                Test::Folder(inside) => folder.clone_from(inside),
                Test::AtMost(most) => amount = random.below(*most as usize),
                Test::Region(regions) => region = *random.pick(regions),
                Test::Mode(wanted) => mode = wanted,
            }
        }
    }

    let file = format!("{folder}/src/file{}.txt", random.below(1_000));
    let args = json!({ "file": file, "amount": amount, "region": region, "mode": mode });
    json!({ "tool": tool.name, "args": args }).to_string()
}
