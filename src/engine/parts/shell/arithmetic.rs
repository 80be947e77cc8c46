//! Follows arithmetic, such as `$((n + 1))`, and tests, such as `[[ -f a ]]`.
//!
//! Both can run hidden commands. In arithmetic, the shell evaluates a variable's text as a further
//! expression, and an expression such as `a[$(command)]` runs the command. So an expression is safe
//! only if every variable in it is known to hold a number. Its result is never computed.

use std::rc::Rc;

use super::CommandSplitter;
use super::argument::{ANY_NUMBER, ArgShape, ExpandedArg};
use super::state::{ShellState, VariableValue};
use super::syntax::is_variable_name;
use super::syntax::tree::ShellWord;
use crate::base::value::Text;
use crate::engine::parts::PartKind;

/// The operators of `[[ … ]]` that evaluate both their operands as arithmetic.
const NUMERIC_COMPARISONS: [&str; 6] = ["-eq", "-ne", "-lt", "-le", "-gt", "-ge"];
/// The operators of a test that look at a file.
const FILE_TESTS: [&str; 9] = ["-e", "-f", "-d", "-r", "-w", "-x", "-s", "-L", "-h"];
/// The characters that separate the numbers and names in an expression.
const OPERATOR_CHARACTERS: &str = "+-*/%<>=!&|^~?:,;() \t\n";
/// What stands in an expression for a number whose value isn't known. No name holds a NUL, so a
/// name that is joined to such a number, as in `a$n`, is never taken for a known variable.
const NUMBER_STAND_IN: &str = "0\0";

impl CommandSplitter<'_> {
    /// Follows the inside of `((…))` or `$((…))`.
    pub(super) fn follow_arithmetic(&mut self, expression: &ShellWord, state: &mut Rc<ShellState>) {
        let expanded = self.expand_unsplit(expression, state);
        self.check_expression(&expanded, state);
    }

    /// Follows the words of `[[ … ]]`.
    pub(super) fn follow_condition(&mut self, words: &[ShellWord], state: &mut Rc<ShellState>) {
        let words: Vec<_> = words.iter().map(|word| self.expand_unsplit(word, state)).collect();

        for [left, operator, right] in words.array_windows() {
            if NUMERIC_COMPARISONS.contains(&operator.text.as_str()) {
                self.check_expression(left, state);
                self.check_expression(right, state);
            }
        }
        self.check_test(&words, state.cwd.as_deref());
    }

    /// Adds the parts for the expanded words of `test`, `[` or `[[`.
    pub(super) fn check_test(&mut self, words: &[ExpandedArg], cwd: Option<&str>) {
        if let Some(word) = words.iter().find(|word| word.may_be_several()) {
            self.add_unknown(format!("`{}` may be several words of a test", word.text));
        }

        for [operator, operand] in words.array_windows() {
            // `-v 'a[index]'` evaluates the index as arithmetic.
            let may_test_variable = operator.as_literal().is_none_or(|text| text == "-v");
            let may_have_index = operand.as_literal().is_none_or(|text| text.contains('['));

            if may_test_variable && may_have_index {
                self.add_unknown(format!("`{}` may be evaluated as code", operand.text));
            } else if FILE_TESTS.contains(&operator.text.as_str()) && operand.text != "]" {
                self.add_access(PartKind::Read, operand, cwd);
            }
        }
    }

    /// Checks that an expression reads only numbers, and records the variables that it may assign.
    fn check_expression(&mut self, expression: &ExpandedArg, state: &mut Rc<ShellState>) {
        let text = match &expression.shape {
            ArgShape::Literal => expression.text.to_string(),
            ArgShape::Glob { .. } => expression.text.replace(ANY_NUMBER, NUMBER_STAND_IN),
            // This is neither a number nor a name, so it fails the check.
            _ => "$".into(),
        };
        let steps = ExpressionSteps::split(&text);

        let Some(assigned_names) = self.assigned_numbers(&text, &steps, state) else {
            self.add_unknown(format!("`{}` is not known to be a number", expression.text));
            return;
        };
        if !assigned_names.is_empty() {
            self.add_shell_step(&expression.text, "", &assigned_names, state);
        }

        // An assignment that fails, as by a division by zero, leaves the old value.
        let may_fail = steps.first.contains(['/', '%', '*']);
        for name in assigned_names {
            let was_number = state.get(&name).is_some_and(VariableValue::is_number);
            let value = if was_number || !may_fail {
                VariableValue::Number
            } else {
                VariableValue::UNKNOWN
            };
            self.assign(&name, value, state);
        }
    }

    /// Returns the variables that an expression may assign, or `None` if it reads anything that is
    /// not known to be a number.
    fn assigned_numbers(
        &self,
        text: &str,
        steps: &ExpressionSteps<'_>,
        state: &ShellState,
    ) -> Option<Vec<Text>> {
        // The expression isn't parsed, so if it may assign anything, all its variables count.
        let may_assign = text.contains('=') || text.contains("++") || text.contains("--");
        let mut names = Vec::from_iter(steps.target.map(Text::from));

        for (step, already_assigned) in [(steps.first, None), (steps.later, steps.target)] {
            for term in step.split(|c| OPERATOR_CHARACTERS.contains(c)) {
                if term.bytes().all(|byte| byte.is_ascii_digit() || byte == 0) {
                    continue;
                }

                let is_number = already_assigned == Some(term)
                    || self.variable_value(term, state).is_some_and(|value| value.is_number());
                if !is_number {
                    return None;
                }
                if may_assign && !names.iter().any(|name| name == term) {
                    names.push(term.into());
                }
            }
        }
        Some(names)
    }
}

/// An expression such as `i = 0; i < n; i++`, split after its first step.
///
/// Only the first step is certain to run before the others. So if it assigns a variable, here `i`,
/// the later steps may read that variable as a number.
struct ExpressionSteps<'a> {
    /// The variable that the first step assigns, if the step starts with `NAME =`.
    target: Option<&'a str>,
    /// The first step, without `NAME =`.
    first: &'a str,
    later: &'a str,
}

impl<'a> ExpressionSteps<'a> {
    fn split(text: &'a str) -> Self {
        let mut target = None;
        let mut remaining = text;
        if let Some((name, value)) = text.split_once('=')
            && !value.starts_with('=')
            && is_variable_name(name.trim())
        {
            target = Some(name.trim());
            remaining = value;
        }

        let (first, later) = remaining.split_once([',', ';']).unwrap_or((remaining, ""));
        Self { target, first, later }
    }
}
