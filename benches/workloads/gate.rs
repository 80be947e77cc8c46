//! Rules on tool calls. A fifth of the rules refuse, refusal wins, and so does the lack of a rule.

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
    /// Its name.
    pub name: String,
    /// Its rules.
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
    /// `rules` rules, five to a tool, on at least four tools.
    pub fn many_tools(rules: usize) -> Self {
        let mut random = Random(2);
        let tool = |at| Tool { name: format!("tool_{at}"), rules: Vec::new() };
        let mut tools: Vec<Tool> = (0..(rules / 5).max(4)).map(tool).collect();
        for at in 0..rules {
            let count = 1 + random.below(3);
            let kinds = random.several(count, &[0, 1, 2, 3]);
            let tests = kinds.into_iter().map(|kind| Test::generate(kind, &mut random)).collect();
            let place = at % tools.len();
            tools[place].rules.push(Rule { refuses: random.chance(20), tests });
        }
        Self::with_requests(tools, random)
    }

    /// `rules` rules on one tool, which differ only by folder.
    pub fn one_tool(rules: usize) -> Self {
        let project = |at: usize| format!("/srv/team{}/project{}", at / 100, at % 100);
        let rule = |at| {
            // Each refusal is carved out of the folder that the rule before it opens.
            let refuses = at % 5 == 4;
            let folder = if refuses { project(at - 1) + "/secrets" } else { project(at) };
            Rule { refuses, tests: vec![Test::Folder(folder)] }
        };
        let tool = Tool { name: "tool_0".into(), rules: (0..rules).map(rule).collect() };
        Self::with_requests(vec![tool], Random(3))
    }

    fn with_requests(tools: Vec<Tool>, mut random: Random) -> Self {
        let requests = (0..REQUESTS).map(|_| request(random.pick(&tools), &mut random)).collect();
        Self { tools, requests }
    }

    /// Each rule, with the name of its tool.
    pub fn rules(&self) -> impl Iterator<Item = (&str, &Rule)> {
        self.tools.iter().flat_map(|tool| tool.rules.iter().map(|rule| (&*tool.name, rule)))
    }

    /// The policy in opgate's language.
    pub fn policy(&self) -> String {
        let tools = join(&self.tools, "\n", |tool| {
            format!("tool {}(file: path, amount: int, region: text, mode: text)", tool.name)
        });
        let rules = join(self.rules().enumerate(), "\n", |(at, (tool, rule))| {
            let verdict = if rule.refuses { "fail DENIED" } else { "pass" };
            let when = join(&rule.tests, " and ", |test| match test {
                Test::Folder(folder) => format!("args.file under {folder:?}"),
                Test::AtMost(most) => format!("args.amount <= {most}"),
                Test::Region(regions) => format!("args.region in {regions:?}"),
                Test::Mode(mode) => format!("args.mode == {mode:?}"),
            });
            format!("rule r{at}: {verdict} on {tool} when {when}")
        });
        format!("reason DENIED \"a rule refuses this call\"\n{tools}\n{rules}\n")
    }
}

impl Test {
    fn generate(kind: usize, random: &mut Random) -> Self {
        match kind {
            0 => Self::Folder(format!("/srv/team{}/project{}", random.below(20), random.below(20))),
            1 => Self::AtMost(50 + random.below(450) as i64),
            2 => Self::Region(random.several(3, &REGIONS)),
            _ => Self::Mode(MODES[random.below(MODES.len())]),
        }
    }
}

/// Random arguments, which more often than not are then made to meet one of the tool's rules.
fn request(tool: &Tool, random: &mut Random) -> String {
    let mut folder = format!("/srv/team{}/scratch{}", random.below(100), random.below(100));
    let mut amount = random.below(1_000);
    let (mut region, mut mode) = (*random.pick(&REGIONS), *random.pick(&MODES));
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
