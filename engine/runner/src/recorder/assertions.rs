//! Turns a call of `assert` on grabbed values into an assertion of the test language.

use rehearse_base::text::of_json;
use rehearse_lang::NumberOperator;
use rehearse_lang::template;
use serde::Deserialize;
use serde_json::{Value, json};

use super::grabs::{IndexedGrab, Projection};
use super::patterns::escape_regex;
use super::recording::{Grab, RecordedStep, Recording, StepKind};
use crate::explore::Dependency;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Relation {
    Equal,
    Includes,
    StartsWith,
    EndsWith,
    Match,
    Truthy,
    #[serde(untagged)]
    Order(NumberOperator),
}

/// A condition that the code asserted.
pub struct AssertedCondition {
    pub relation: Relation,
    pub is_negated: bool,
    /// The actual value, and then the expected one if the relation has two operands.
    pub operands: Vec<AssertedValue>,
}

pub struct AssertedValue {
    /// A string is a template, and a regular expression is `{regex, flags}`.
    pub value: Value,
    pub dependency: Dependency,
    /// The indexes of the grabs that it may come from, latest first.
    pub grab_indexes: Vec<usize>,
}

/// An asserted condition in terms of the recording's grabs.
#[derive(Clone)]
pub struct Comparison {
    /// The call as the code wrote it.
    pub source: String,
    relation: Relation,
    is_negated: bool,
    pub actual: GrabbedOperand,
    pub expected: Operand,
}

#[derive(Clone)]
pub enum Operand {
    Constant(Value),
    Grabbed(GrabbedOperand),
}

#[derive(Clone, Default)]
pub struct GrabbedOperand {
    pub projection: Projection,
    form: OperandForm,
    offset: f64,
}

/// How the code converted a grabbed value before it compared it.
#[derive(Clone, Copy, Default, PartialEq)]
enum OperandForm {
    #[default]
    Text,
    /// In lower or upper case.
    CaseFolded,
    Number,
    List,
    ListLength,
    TextLength,
}

impl GrabbedOperand {
    /// Whether a capture of it must count the matches of the selector instead of reading them.
    pub fn is_count_of_list(&self) -> bool {
        self.form == OperandForm::ListLength
    }
}

/// Explains `operand` as a part of `grab`, or returns `None`.
fn resolve_grab(operand: &AssertedValue, grab: IndexedGrab) -> Option<GrabbedOperand> {
    let Dependency { offset, is_length, is_computed, .. } = operand.dependency;
    let create_operand = |projection, form| Some(GrabbedOperand { projection, form, offset });
    let whole_value = grab.create_projection(String::new());
    if let Some(number) = operand.value.as_f64().filter(|_| !is_computed) {
        return match grab.value {
            Value::Array(items) if is_length && items.len() as f64 == number - offset => {
                create_operand(whole_value, OperandForm::ListLength)
            }
            Value::String(_) if is_length && offset == 0.0 => create_operand(whole_value, OperandForm::TextLength),
            _ if is_length => None,
            _ => create_operand(grab.project_number(number - offset)?, OperandForm::Number),
        };
    }
    let value = match &operand.value {
        Value::String(text) => Value::from(template::unescape(text)),
        // A computed list, number or truth value can equal a grabbed one by chance.
        _ if is_computed => return None,
        other => other.clone(),
    };
    let form = if value.is_array() { OperandForm::List } else { OperandForm::Text };
    let to_lowercase = |value: &Value| value.as_str().map(str::to_lowercase);
    let equals_ignoring_case = value.is_string() && to_lowercase(grab.value) == to_lowercase(&value);
    let case_folded = create_operand(whole_value, OperandForm::CaseFolded).filter(|_| equals_ignoring_case);
    let projected = grab.project_value(&value).map(|projection| GrabbedOperand { projection, form, offset: 0.0 });
    if operand.dependency.is_case_folded { case_folded.or(projected) } else { projected.or(case_folded) }
}

/// Returns `None` if `operand` was computed from grabs in a way that a test cannot express.
fn resolve_operand(operand: &AssertedValue, steps: &[RecordedStep], excluded_index: Option<usize>) -> Option<Operand> {
    let indexes = operand.grab_indexes.iter().filter(|index| Some(**index) != excluded_index);
    let mut grabs = indexes.filter_map(|index| IndexedGrab::find_at(steps, *index));
    match grabs.find_map(|grab| resolve_grab(operand, grab)) {
        Some(grabbed) => Some(Operand::Grabbed(grabbed)),
        None => operand.grab_indexes.is_empty().then(|| Operand::Constant(operand.value.clone())),
    }
}

impl Comparison {
    fn resolve_condition(source: &str, condition: &AssertedCondition, steps: &[RecordedStep]) -> Option<Self> {
        let AssertedCondition { mut relation, is_negated, ref operands } = *condition;
        let first = resolve_operand(operands.first()?, steps, None)?;
        let first_index =
            if let Operand::Grabbed(grabbed) = &first { Some(grabbed.projection.grab_index) } else { None };
        let second = match operands.get(1) {
            // Text that only contains a grabbed value gets its variable later, as the argument of any step does.
            Some(second)
                if second.value.is_string() && !second.grab_indexes.contains(&first_index.unwrap_or(usize::MAX)) =>
            {
                resolve_operand(second, steps, first_index).unwrap_or(Operand::Constant(second.value.clone()))
            }
            Some(second) => resolve_operand(second, steps, first_index)?,
            None => Operand::Constant(Value::Null),
        };
        let is_symmetric = matches!(relation, Relation::Equal | Relation::Order(_));
        let (actual, expected) = match (first, second) {
            (first, Operand::Grabbed(second)) if is_symmetric && first_index < Some(second.projection.grab_index) => {
                if let Relation::Order(operator) = relation {
                    relation = Relation::Order(operator.swap_operands());
                }
                (second, first)
            }
            (Operand::Grabbed(first), second) => (first, second),
            (Operand::Constant(_), _) => return None,
        };
        let comparison = Self { source: source.into(), relation, is_negated, actual, expected };
        comparison.create_variable_assertion("name", "name").map(|_| comparison)
    }

    fn get_number_operator(&self) -> Option<NumberOperator> {
        let is_number =
            |operand: &GrabbedOperand| matches!(operand.form, OperandForm::Number | OperandForm::ListLength);
        let has_number = is_number(&self.actual) || matches!(&self.expected, Operand::Grabbed(it) if is_number(it));
        match self.relation {
            Relation::Order(operator) => Some(operator),
            Relation::Equal if has_number => Some(NumberOperator::Equal),
            _ => None,
        }
    }

    /// Returns the expected value as a template. `expected_variable` holds it if it was grabbed.
    fn format_expected(&self, expected_variable: &str) -> String {
        match &self.expected {
            Operand::Constant(value) => of_json(value),
            Operand::Grabbed(_) => format!("${{{expected_variable}}}"),
        }
    }

    /// Returns the regular expression that the actual text must match, if the relation needs one.
    fn create_regex(&self) -> Option<String> {
        let Operand::Constant(expected) = &self.expected else { return None };
        let flags = expected["flags"].as_str().unwrap_or_default();
        let escaped = || expected.as_str().filter(|text| !text.contains("${")).map(escape_regex);
        let pattern = match self.relation {
            Relation::Match if !flags.contains(['m', 's', 'v', 'y']) => {
                expected["regex"].as_str().or(expected.as_str()).map(template::escape)?
            }
            Relation::StartsWith => format!("^{}", escaped()?),
            Relation::EndsWith => format!("{}$", escaped()?),
            Relation::Includes if self.actual.form == OperandForm::CaseFolded => escaped()?,
            Relation::Equal if self.actual.form == OperandForm::CaseFolded => format!("^{}$", escaped()?),
            _ => return None,
        };
        let ignores_case = flags.contains('i') || self.actual.form == OperandForm::CaseFolded;
        Some(if ignores_case { format!("(?i){pattern}") } else { pattern })
    }

    fn apply_negation(&self, mut assertion: Value, is_inverse: bool) -> Value {
        if self.is_negated != is_inverse {
            assertion["not"] = true.into();
        }
        assertion
    }

    /// Whether the comparison only says that the actual text is not empty.
    fn is_test_for_content(&self) -> bool {
        let is_zero = matches!(&self.expected, Operand::Constant(value) if value == 0);
        let is_above_zero = self.relation == Relation::Order(NumberOperator::Greater) && is_zero;
        match self.actual.form {
            OperandForm::Text => self.relation == Relation::Truthy,
            OperandForm::TextLength => self.relation == Relation::Truthy || is_above_zero,
            _ => false,
        }
    }

    /// Creates an assertion that reads the page itself, and so retries. `capture` is the step that grabbed the actual
    /// value. Returns `None` if the language has no such assertion.
    pub fn create_page_assertion(&self, capture: &Value, expected_variable: &str) -> Option<Value> {
        let GrabbedOperand { projection, form, offset } = &self.actual;
        let has_offset = *offset != 0.0 || matches!(&self.expected, Operand::Grabbed(it) if it.offset != 0.0);
        let is_list = capture["all"] == true && *form != OperandForm::ListLength;
        if has_offset || is_list || !projection.path.is_empty() || projection.pattern.is_some() {
            return None;
        }
        let origin = if *form == OperandForm::ListLength { "count" } else { capture["from"].as_str()? };
        let regex = self.create_regex();
        let is_text = *form == OperandForm::Text && self.get_number_operator().is_none();
        let is_null = matches!(self.expected, Operand::Constant(Value::Null));
        let assertion_type = match (origin, self.relation) {
            ("count", Relation::Equal) => "element_count",
            ("text", _) if regex.is_some() => "element_text_matches",
            ("url", _) if regex.is_some() => "url_matches",
            _ if !is_text || is_null => return None,
            ("text", Relation::Equal) => "element_text_equals",
            ("text", Relation::Includes) => "element_contains_text",
            ("value", Relation::Equal) => "element_value",
            ("attribute", Relation::Equal) => "element_attribute",
            ("url", Relation::Equal) => "url_equals",
            ("url", Relation::Includes) => "url_contains",
            ("title", Relation::Equal) => "title_equals",
            ("title", Relation::Includes) => "title_contains",
            _ => return None,
        };
        let expected = match &self.expected {
            Operand::Constant(count) if origin == "count" => count.clone(),
            _ => regex.unwrap_or_else(|| self.format_expected(expected_variable)).into(),
        };
        let mut assertion = json!({ "type": assertion_type, "selector": capture["selector"], "attribute": capture["key"], "expected": expected });
        assertion.as_object_mut()?.retain(|_, value| !value.is_null());
        Some(self.apply_negation(assertion, false))
    }

    /// Creates an assertion on the variables that hold the operands. Returns `None` if the language has none.
    pub fn create_variable_assertion(&self, variable: &str, expected_variable: &str) -> Option<Value> {
        let expected = self.format_expected(expected_variable);
        let create_assertion =
            |assertion_type: &str, expected: Value| {
                Some(self.apply_negation(
                    json!({ "type": assertion_type, "variable": variable, "expected": expected }),
                    false,
                ))
            };
        let create_comparison = |operator: NumberOperator, expected: &str, offset: f64| {
            let mut assertion = json!({ "type": "var_compare", "variable": variable, "operator": operator });
            assertion["expected"] = expected.parse::<serde_json::Number>().map_or(expected.into(), Value::Number);
            if offset != 0.0 {
                assertion["offset"] = offset.to_string().parse::<serde_json::Number>().ok()?.into();
            }
            Some(self.apply_negation(assertion, false))
        };
        let expected_form = if let Operand::Grabbed(it) = &self.expected { it.form } else { OperandForm::Text };
        if self.is_test_for_content() {
            return Some(self.apply_negation(json!({ "type": "var_not_empty", "variable": variable }), false));
        }
        if self.actual.form == OperandForm::TextLength
            || matches!(expected_form, OperandForm::TextLength | OperandForm::CaseFolded)
        {
            return None;
        }
        if let Some(operator) = self.get_number_operator() {
            let expected_offset = if let Operand::Grabbed(it) = &self.expected { it.offset } else { 0.0 };
            return create_comparison(operator, &expected, expected_offset - self.actual.offset);
        }
        if let Some(regex) = self.create_regex() {
            return create_assertion("var_matches", regex.into());
        }
        match (self.relation, self.actual.form) {
            (Relation::Truthy, OperandForm::Number | OperandForm::ListLength) => {
                create_comparison(NumberOperator::NotEqual, "0", -self.actual.offset)
            }
            (Relation::Equal, OperandForm::Text) if matches!(self.expected, Operand::Constant(Value::Null)) => {
                Some(self.apply_negation(json!({ "type": "var_empty", "variable": variable }), false))
            }
            (Relation::Equal, OperandForm::Text | OperandForm::List) => create_assertion("var_equals", expected.into()),
            (Relation::Includes, OperandForm::Text) => create_assertion("var_contains", expected.into()),
            // The text of a list is JSON, in which a whole item has quotes around it.
            (Relation::Includes, OperandForm::List) => {
                create_assertion("var_contains", Value::from(expected).to_string().into())
            }
            _ => None,
        }
    }
}

impl Recording {
    /// Records a condition that held. `source` is the call of `assert`.
    pub fn push_condition(&mut self, source: &str, condition: &AssertedCondition) {
        let comparison = Comparison::resolve_condition(source, condition, &self.steps);
        // `false` from a script is not empty as text, and only a text is tested for content.
        let is_about_boolean =
            condition.relation == Relation::Truthy && condition.operands.iter().any(|it| it.value.is_boolean());
        let comparison = comparison.map(|comparison| match is_about_boolean {
            true => Comparison { relation: Relation::Equal, expected: Operand::Constant(true.into()), ..comparison },
            false => comparison,
        });
        let Some(comparison) = comparison else {
            let sources = self.describe_grabs(condition);
            return self.record_omission(match sources.is_empty() {
                true => format!("`{source}` tests no value that was grabbed in its call."),
                false => format!("`{source}` computes with {sources} in a way that a test cannot express."),
            });
        };
        if condition.operands.iter().any(|operand| operand.dependency.is_loop_item) {
            self.record_omission(format!(
                "`{source}` is in a loop, and is saved only for the items that the list had. Assert the length of the list too."
            ));
        }
        let is_constant = matches!(comparison.expected, Operand::Constant(_));
        let expected_operand = condition
            .operands
            .get(1)
            .filter(|it| is_constant && !it.grab_indexes.contains(&comparison.actual.projection.grab_index));
        let input_grabs = expected_operand.map(|it| it.grab_indexes.clone()).unwrap_or_default();
        let step = self.create_step(Value::Null, StepKind::Comparison(Box::new(comparison)));
        self.append_step(RecordedStep { input_grabs, ..step });
    }

    /// Rewrites the last step, an assertion of a count, as a comparison with the grab that `expected` comes from.
    pub fn relate_last_count(&mut self, expected: AssertedValue) {
        let Some(assertion_step) = self.steps.pop() else { return };
        let capture =
            json!({ "action": "capture", "from": "count", "selector": assertion_step.json["assertion"]["selector"] });
        let grab = Grab { value: expected.value.clone(), is_used_in_logic: false };
        let grab_index = self.append_step(self.create_step(capture, StepKind::Grab(grab)));
        let actual = AssertedValue {
            value: expected.value.clone(),
            dependency: Dependency::default(),
            grab_indexes: vec![grab_index],
        };
        let condition =
            AssertedCondition { relation: Relation::Equal, is_negated: false, operands: vec![actual, expected] };
        match Comparison::resolve_condition("I.seeNumberOfElements(…)", &condition, &self.steps) {
            Some(comparison) => {
                _ = self.append_step(self.create_step(Value::Null, StepKind::Comparison(Box::new(comparison))))
            }
            None => self.steps[grab_index] = assertion_step,
        }
    }

    /// Names the latest grab that each operand of `condition` may come from.
    pub fn describe_grabs(&self, condition: &AssertedCondition) -> String {
        let indexes = condition.operands.iter().flat_map(|operand| operand.grab_indexes.iter().take(3));
        let grabs = indexes.filter_map(|index| IndexedGrab::find_at(&self.steps, *index));
        let descriptions: indexmap::IndexSet<_> = grabs.map(|grab| grab.describe_source()).collect();
        Vec::from_iter(descriptions).join(" and ")
    }
}
