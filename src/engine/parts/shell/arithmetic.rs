//! Arithmetic and tests. A shell evaluates the text of a variable there as an expression, and an
//! expression can run commands, so only what is known to be a number is safe.

use std::rc::Rc;

use super::Splitter;
use super::argument::{Argument, Shape};
use super::expand::ANY_NUMBER;
use super::state::{State, Variable};
use super::syntax::{Word, is_name};
use crate::base::value::Text;
use crate::engine::parts::PartKind;

const COMPARISONS: [&str; 6] = ["-eq", "-ne", "-lt", "-le", "-gt", "-ge"];
const FILE_TESTS: [&str; 9] = ["-e", "-f", "-d", "-r", "-w", "-x", "-s", "-L", "-h"];

impl Splitter<'_> {
    pub(super) fn calculate(&mut self, expression: &Word, state: &mut Rc<State>) {
        let expression = self.value(&expression.pieces, 0, state);
        self.evaluate(&expression, state);
    }

    /// `[[ … ]]`.
    pub(super) fn condition(&mut self, words: &[Word], state: &mut Rc<State>) {
        let words: Vec<_> = words.iter().map(|word| self.value(&word.pieces, 0, state)).collect();
        for three in words.windows(3).filter(|three| COMPARISONS.contains(&&*three[1].text)) {
            self.evaluate(&three[0], state);
            self.evaluate(&three[2], state);
        }
        self.test(&words, state.cwd.as_deref());
    }

    /// The words of a test, which looks at files and, after `-v`, evaluates an array's index.
    pub(super) fn test(&mut self, words: &[Argument], cwd: Option<&str>) {
        if let Some(word) = words.iter().find(|word| word.is_many()) {
            self.unknown(format!("`{}` may be several words of a test", word.text));
        }
        for (operator, operand) in words.iter().zip(words.iter().skip(1)) {
            let may_index = operand.as_literal().is_none_or(|text| text.contains('['));
            if may_index && operator.as_literal().is_none_or(|text| text == "-v") {
                self.unknown(format!("`{}` may be evaluated as code", operand.text));
            } else if FILE_TESTS.contains(&&*operator.text) && operand.text != "]" {
                self.touch(PartKind::Read, operand, cwd);
            }
        }
    }

    fn evaluate(&mut self, expression: &Argument, state: &mut Rc<State>) {
        let text = match &expression.shape {
            Shape::Literal => expression.text.to_string(),
            // A number that is joined to a name makes another name, which is then not known.
            Shape::Glob { .. } => expression.text.replace(ANY_NUMBER, "0\0"),
            _ => "$".into(),
        };
        let assigns = text.contains('=') || text.contains("++") || text.contains("--");
        let is_operator = |c: char| "+-*/%<>=!&|^~?:,;() \t\n".contains(c);
        // Only the first step is sure to be taken before the others read what it assigns.
        let target = text.split_once('=').filter(|(_, value)| !value.starts_with('='));
        let (target, rest) = match target.filter(|(name, _)| is_name(name.trim())) {
            Some((name, rest)) => (Some(name.trim()), rest),
            None => (None, &*text),
        };
        let (first, later) = rest.split_once([',', ';']).unwrap_or((rest, ""));
        let mut changed: Vec<Text> = target.map(Text::from).into_iter().collect();
        for (step, assigned) in [(first, None), (later, target)] {
            for term in step.split(is_operator).filter(|term| !term.is_empty()) {
                if term.bytes().all(|byte| byte.is_ascii_digit() || byte == 0) {
                    continue;
                }
                let number = self.lookup(term, state).is_some_and(|value| value.is_number());
                if !number && assigned != Some(term) {
                    return self
                        .unknown(format!("`{}` is not known to be a number", expression.text));
                } else if assigns && !changed.iter().any(|name| name == term) {
                    changed.push(term.into());
                }
            }
        }
        if !changed.is_empty() {
            self.announce(&expression.text, "", &changed, state);
        }
        for name in changed {
            // An assignment that fails, as by a division by zero, leaves the old value.
            let was_number = state.get(&name).is_some_and(Variable::is_number);
            let sure = was_number || !first.contains(['/', '%', '*']);
            self.assign(&name, if sure { Variable::Number } else { Variable::UNKNOWN }, state);
        }
    }
}
