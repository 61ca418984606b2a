//! Finds which arguments of `I.*` and `assert` calls come from grabbed values, and marks those calls in the code.
//!
//! A value alone cannot show this: `I.see('42')` and `I.see(total)` look the same at run time, but only the second may
//! become a capture. The analysis goes by variable name and ignores scopes, so it can name too many grabs. The
//! recorder then chooses among them by value.

use std::collections::{BTreeSet, HashMap};

use oxc_allocator::Allocator;
use oxc_ast::AstKind;
use oxc_ast::ast::{
    Argument, BinaryOperator, BindingPattern, CallExpression, Expression, LogicalOperator, UnaryOperator,
};
use oxc_ast_visit::{Visit, walk};
use oxc_parser::{ParseOptions, Parser};
use oxc_span::{GetSpan, SourceType, Span};
use rehearse_lang::NumberOperator;

use crate::recorder::Relation;

/// Longer code is not analysed, and its assertions are listed as not saved.
const MAX_CODE_BYTES: usize = 64 << 10;
/// The parser and the visitors are recursive. This is address space for the deepest code that QuickJS compiles.
const STACK_BYTES: usize = 256 << 20;

/// The byte offset of a call in the code.
pub type SiteId = u32;

/// How an expression depends on grabbed values.
#[derive(Clone, Debug, Default)]
pub struct Dependency {
    pub grab_sites: BTreeSet<SiteId>,
    /// The constant that is added to the grabbed number.
    pub offset: f64,
    /// Whether the expression is the `length` of a grabbed value.
    pub is_length: bool,
    /// Whether it has other arithmetic or a callback, so that a number in it is not simply a grabbed number.
    pub is_computed: bool,
    /// Whether the code converts it to lower or upper case.
    pub is_case_folded: bool,
    /// Whether it is each item of a grabbed list in turn.
    pub is_loop_item: bool,
}

/// One comparison in the condition of `assert.ok`. Its operands are recorded at run time, by index.
#[derive(Clone, Debug)]
pub struct Condition {
    pub relation: Relation,
    pub is_negated: bool,
    pub operands: Vec<(usize, Dependency)>,
}

#[derive(Clone, Debug, Default)]
pub struct CallSite {
    pub source: String,
    pub arguments: Vec<Dependency>,
    /// For `assert.ok`: conditions that all hold if it passes.
    pub conditions: Vec<Condition>,
}

#[derive(Debug, Default)]
pub struct Dataflow {
    pub call_sites: HashMap<SiteId, CallSite>,
    /// The grabs whose values decide a branch or a comparison outside `assert`.
    pub logic_sites: BTreeSet<SiteId>,
}

/// Returns the analysis and the marked code, or `None` if `code` neither reads the page nor asserts.
/// `code` must already have been compiled, which bounds its nesting.
pub fn instrument_code(code: &str) -> Option<(Dataflow, String)> {
    if code.len() > MAX_CODE_BYTES || !["grab", "executeScript", "assert"].iter().any(|word| code.contains(word)) {
        return None;
    }
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || analyze_code(code));
        thread.ok()?.join().ok()?
    })
}

fn analyze_code(code: &str) -> Option<(Dataflow, String)> {
    let allocator = Allocator::default();
    let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
    let parsed = Parser::new(&allocator, code, SourceType::mjs()).with_options(options).parse();
    if parsed.fatal_error {
        return None;
    }
    let mut first_pass = Analyzer { code, ..Analyzer::default() };
    first_pass.visit_program(&parsed.program);
    // A loop or a function can use a variable before the line that assigns it.
    let mut analyzer =
        Analyzer { code, variables: first_pass.variables, parameters: first_pass.parameters, ..Analyzer::default() };
    analyzer.visit_program(&parsed.program);

    analyzer.insertions.sort_by_key(|(offset, _)| *offset);
    let mut marked_code = String::new();
    let mut copied_bytes = 0;
    for (offset, text) in analyzer.insertions {
        marked_code += code.get(copied_bytes..offset as usize)?;
        marked_code += &text;
        copied_bytes = offset as usize;
    }
    Some((analyzer.dataflow, marked_code + &code[copied_bytes..]))
}

impl Dependency {
    fn merge_with(&mut self, other: &Self) {
        if self.grab_sites.is_empty() {
            self.clone_from(other);
        } else if !other.grab_sites.is_empty() {
            self.is_computed |= other.is_computed || other.offset != self.offset || other.is_length != self.is_length;
            self.grab_sites.extend(&other.grab_sites);
        }
    }
}

/// Returns the receiver and the name of a method call such as `I.see(...)`.
fn get_method<'c, 'a>(call: &'c CallExpression<'a>) -> Option<(&'c Expression<'a>, &'c str)> {
    let Expression::StaticMemberExpression(member) = &call.callee else { return None };
    Some((&member.object, member.property.name.as_str()))
}

/// Returns the name of the command if `call` is `I.command(...)`.
fn get_command<'c>(call: &'c CallExpression) -> Option<&'c str> {
    get_method(call).filter(|(receiver, _)| receiver.is_specific_id("I")).map(|(_, name)| name)
}

fn get_argument<'c, 'a>(call: &'c CallExpression<'a>, index: usize) -> Option<&'c Expression<'a>> {
    call.arguments.get(index).and_then(Argument::as_expression)
}

/// Returns the items of `[a, b]` or of `await Promise.all([a, b])`.
fn get_array_items<'e, 'a>(expression: &'e Expression<'a>) -> Option<Vec<&'e Expression<'a>>> {
    match expression.without_parentheses() {
        Expression::ArrayExpression(array) => array.elements.iter().map(|item| item.as_expression()).collect(),
        Expression::AwaitExpression(awaited) => get_array_items(&awaited.argument),
        Expression::CallExpression(call) if call.callee.is_specific_member_access("Promise", "all") => {
            get_array_items(get_argument(call, 0)?)
        }
        _ => None,
    }
}

/// Collects the grabs that a syntax tree refers to, and the names that it binds.
struct ReferenceCollector<'v> {
    variables: &'v HashMap<String, Dependency>,
    dependency: Dependency,
    bound_names: Vec<String>,
}

impl<'a> Visit<'a> for ReferenceCollector<'_> {
    fn enter_node(&mut self, node: AstKind<'a>) {
        match node {
            AstKind::IdentifierReference(identifier)
                if let Some(known) = self.variables.get(identifier.name.as_str()) =>
            {
                self.dependency.grab_sites.extend(&known.grab_sites);
                self.dependency.is_computed |= known.is_computed || known.is_length || known.offset != 0.0;
                self.dependency.is_case_folded |= known.is_case_folded;
                self.dependency.is_loop_item |= known.is_loop_item;
            }
            AstKind::BindingIdentifier(identifier) => self.bound_names.push(identifier.name.to_string()),
            AstKind::BinaryExpression(_) | AstKind::UpdateExpression(_) => self.dependency.is_computed = true,
            AstKind::StaticMemberExpression(member) => {
                let name = member.property.name.as_str();
                self.dependency.is_computed |= name == "length";
                self.dependency.is_case_folded |= matches!(name, "toLowerCase" | "toUpperCase");
            }
            _ => {}
        }
    }

    fn visit_call_expression(&mut self, call: &CallExpression<'a>) {
        match get_command(call) {
            Some(name) if name.starts_with("grab") || name == "executeScript" => {
                self.dependency.grab_sites.insert(call.span.start);
            }
            Some(_) => {}
            None => {
                let has_callback = get_argument(call, 0).is_some_and(Expression::is_function);
                self.dependency.is_computed |= has_callback;
                walk::walk_call_expression(self, call);
            }
        }
    }
}

#[derive(Default)]
struct Analyzer<'c> {
    code: &'c str,
    variables: HashMap<String, Dependency>,
    /// The parameter names of each named function.
    parameters: HashMap<String, Vec<String>>,
    dataflow: Dataflow,
    /// Text to insert at a byte offset. Insertions at one offset keep their order.
    insertions: Vec<(u32, String)>,
    /// The end of the latest expression whose comparisons are accounted for.
    accounted_end: u32,
}

impl Analyzer<'_> {
    fn create_collector(&self) -> ReferenceCollector<'_> {
        ReferenceCollector { variables: &self.variables, dependency: Dependency::default(), bound_names: Vec::new() }
    }

    fn get_bound_names(&self, visit: impl FnOnce(&mut ReferenceCollector)) -> Vec<String> {
        let mut collector = self.create_collector();
        visit(&mut collector);
        collector.bound_names
    }

    fn get_dependency(&self, expression: &Expression) -> Dependency {
        match expression.without_parentheses() {
            Expression::AwaitExpression(awaited) => self.get_dependency(&awaited.argument),
            Expression::Identifier(identifier) => {
                self.variables.get(identifier.name.as_str()).cloned().unwrap_or_default()
            }
            Expression::StaticMemberExpression(member) if member.property.name == "length" => {
                Dependency { is_length: true, ..self.get_dependency(&member.object) }
            }
            Expression::BinaryExpression(binary)
                if let Expression::NumericLiteral(constant) = &binary.right
                    && matches!(binary.operator, BinaryOperator::Addition | BinaryOperator::Subtraction) =>
            {
                let mut dependency = self.get_dependency(&binary.left);
                let is_addition = binary.operator == BinaryOperator::Addition;
                dependency.offset += if is_addition { constant.value } else { -constant.value };
                dependency
            }
            other => {
                let mut collector = self.create_collector();
                collector.visit_expression(other);
                collector.dependency
            }
        }
    }

    fn bind_names(&mut self, names: &[String], dependency: &Dependency) {
        for name in names {
            self.variables.entry(name.clone()).or_default().merge_with(dependency);
        }
    }

    fn record_logic(&mut self, expression: &Expression) {
        if expression.span().end > self.accounted_end {
            self.accounted_end = expression.span().end;
            let grab_sites = self.get_dependency(expression).grab_sites;
            self.dataflow.logic_sites.extend(grab_sites);
        }
    }

    fn wrap_span(&mut self, span: Span, opening: String) {
        self.insertions.push((span.start, opening));
        self.insertions.push((span.end, ")".into()));
    }

    fn analyze_call(&mut self, call: &CallExpression) {
        let method = get_method(call);
        let receiver = method.map_or(&call.callee, |(receiver, _)| receiver);
        let expressions = call.arguments.iter().filter_map(Argument::as_expression);
        let arguments: Vec<_> = expressions.map(|argument| self.get_dependency(argument)).collect();
        let is_assertion = receiver.is_specific_id("assert");
        if !is_assertion && get_command(call).is_none() {
            return self.pass_arguments(call, receiver, &arguments);
        }
        let site = call.span.start;
        let mut call_site =
            CallSite { source: call.span.source_text(self.code).into(), arguments, conditions: Vec::new() };
        self.wrap_span(receiver.span(), format!("rehearse.atSite({site}, "));
        if is_assertion {
            self.accounted_end = self.accounted_end.max(call.span.end);
            let name = method.map_or("ok", |(_, name)| name);
            if let ("ok" | "isOk" | "notOk" | "isNotOk", Some(condition)) = (name, get_argument(call, 0)) {
                self.analyze_condition(site, condition, !matches!(name, "ok" | "isOk"), &mut call_site.conditions);
            }
        }
        self.dataflow.call_sites.insert(site, call_site);
    }

    /// Follows values into the parameters of a function, into a callback, and into a list that they are added to.
    fn pass_arguments(&mut self, call: &CallExpression, receiver: &Expression, arguments: &[Dependency]) {
        let receiver_name = receiver.get_identifier_reference().map(|identifier| identifier.name.to_string());
        let parameters = receiver_name.as_ref().and_then(|name| self.parameters.get(name)).cloned().unwrap_or_default();
        for (parameter, argument) in parameters.into_iter().zip(arguments) {
            self.bind_names(&[parameter], argument);
        }
        if let (Some((_, "push")), Some(argument)) = (get_method(call), arguments.first()) {
            self.bind_names(receiver_name.as_slice(), argument);
        }
        if let Some(Expression::ArrowFunctionExpression(callback)) = get_argument(call, 0) {
            let names = self.get_bound_names(|collector| collector.visit_formal_parameters(&callback.params));
            let is_loop_item = matches!(get_method(call), Some((_, "forEach")));
            self.bind_names(&names, &Dependency { is_loop_item, ..self.get_dependency(receiver) });
        }
    }

    fn analyze_condition(
        &mut self,
        site: SiteId,
        expression: &Expression,
        is_negated: bool,
        conditions: &mut Vec<Condition>,
    ) {
        let expression = expression.without_parentheses();
        match expression {
            Expression::UnaryExpression(unary) if unary.operator == UnaryOperator::LogicalNot => {
                return self.analyze_condition(site, &unary.argument, !is_negated, conditions);
            }
            // `a && b` holds if both do, and `!(a || b)` if neither does.
            Expression::LogicalExpression(logical)
                if logical.operator == (if is_negated { LogicalOperator::Or } else { LogicalOperator::And }) =>
            {
                self.analyze_condition(site, &logical.left, is_negated, conditions);
                return self.analyze_condition(site, &logical.right, is_negated, conditions);
            }
            _ => {}
        }
        let (relation, is_inverse, operand_expressions) =
            parse_comparison(expression).unwrap_or((Relation::Truthy, false, vec![expression]));
        let first_index = conditions.iter().map(|condition| condition.operands.len()).sum::<usize>();
        let mut operands = Vec::new();
        for (index, operand) in (first_index..).zip(operand_expressions) {
            self.wrap_span(operand.span(), format!("rehearse.recordOperand({site}, {index}, "));
            let mut dependency = self.get_dependency(operand);
            dependency.is_computed |=
                relation == Relation::Truthy && matches!(operand, Expression::LogicalExpression(_));
            operands.push((index, dependency));
        }
        conditions.push(Condition { relation, is_negated: is_negated != is_inverse, operands });
    }
}

/// Returns the relation that `expression` tests, whether it tests the inverse, and its operands, actual value first.
fn parse_comparison<'e, 'a>(expression: &'e Expression<'a>) -> Option<(Relation, bool, Vec<&'e Expression<'a>>)> {
    match expression {
        Expression::BinaryExpression(binary) => {
            let relation = match binary.operator {
                operator if operator.is_equality() => Relation::Equal,
                BinaryOperator::LessThan => Relation::Order(NumberOperator::Less),
                BinaryOperator::LessEqualThan => Relation::Order(NumberOperator::LessOrEqual),
                BinaryOperator::GreaterThan => Relation::Order(NumberOperator::Greater),
                BinaryOperator::GreaterEqualThan => Relation::Order(NumberOperator::GreaterOrEqual),
                _ => return None,
            };
            let is_inverse = matches!(binary.operator, BinaryOperator::Inequality | BinaryOperator::StrictInequality);
            Some((relation, is_inverse, vec![&binary.left, &binary.right]))
        }
        Expression::CallExpression(call) if call.arguments.len() == 1 => {
            let (receiver, name) = get_method(call)?;
            let argument = get_argument(call, 0)?;
            match name {
                "includes" => Some((Relation::Includes, false, vec![receiver, argument])),
                "startsWith" => Some((Relation::StartsWith, false, vec![receiver, argument])),
                "endsWith" => Some((Relation::EndsWith, false, vec![receiver, argument])),
                "match" => Some((Relation::Match, false, vec![receiver, argument])),
                "test" => Some((Relation::Match, false, vec![argument, receiver])),
                _ => None,
            }
        }
        _ => None,
    }
}

impl<'a> Visit<'a> for Analyzer<'_> {
    fn enter_node(&mut self, node: AstKind<'a>) {
        match node {
            AstKind::VariableDeclarator(declarator)
                if let BindingPattern::ArrayPattern(pattern) = &declarator.id
                    && pattern.rest.is_none()
                    && let Some(items) = declarator.init.as_ref().and_then(get_array_items) =>
            {
                for (binding, item) in pattern.elements.iter().zip(items) {
                    let names = self.get_bound_names(|collector| collector.visit_array_pattern_element(binding));
                    self.bind_names(&names, &self.get_dependency(item));
                }
            }
            AstKind::VariableDeclarator(declarator) if let Some(value) = &declarator.init => {
                let names = self.get_bound_names(|collector| collector.visit_binding_pattern(&declarator.id));
                self.bind_names(&names, &self.get_dependency(value));
                if let (Expression::ArrowFunctionExpression(function), [name]) = (value, &names[..]) {
                    let parameters =
                        self.get_bound_names(|collector| collector.visit_formal_parameters(&function.params));
                    self.parameters.insert(name.clone(), parameters);
                }
            }
            AstKind::Function(function) if let (Some(name), Some(body)) = (&function.id, &function.body) => {
                let mut collector = self.create_collector();
                collector.visit_function_body(body);
                let dependency = collector.dependency;
                self.bind_names(&[name.name.to_string()], &dependency);
                let parameters = self.get_bound_names(|collector| collector.visit_formal_parameters(&function.params));
                self.parameters.insert(name.name.to_string(), parameters);
            }
            AstKind::AssignmentExpression(assignment) => {
                let mut dependency = self.get_dependency(&assignment.right);
                dependency.is_computed |= !assignment.operator.is_assign();
                let target = assignment.left.span().source_text(self.code);
                let root_name = target.split(['.', '[']).next().unwrap_or(target);
                self.bind_names(&[root_name.into()], &dependency);
            }
            AstKind::ForOfStatement(statement) => {
                let names = self.get_bound_names(|collector| collector.visit_for_statement_left(&statement.left));
                let dependency = self.get_dependency(&statement.right);
                let is_loop_item = !dependency.grab_sites.is_empty();
                self.bind_names(&names, &Dependency { is_loop_item, ..dependency });
            }
            AstKind::CallExpression(call) => self.analyze_call(call),
            AstKind::IfStatement(statement) => self.record_logic(&statement.test),
            AstKind::WhileStatement(statement) => self.record_logic(&statement.test),
            AstKind::DoWhileStatement(statement) => {
                self.dataflow.logic_sites.extend(self.get_dependency(&statement.test).grab_sites);
            }
            AstKind::ForStatement(statement) if let Some(test) = &statement.test => self.record_logic(test),
            AstKind::SwitchStatement(statement) => self.record_logic(&statement.discriminant),
            AstKind::ConditionalExpression(conditional) => self.record_logic(&conditional.test),
            AstKind::LogicalExpression(logical) => self.record_logic(&logical.left),
            AstKind::BinaryExpression(binary) if binary.operator.is_equality() || binary.operator.is_compare() => {
                self.record_logic(&binary.left);
                self.record_logic(&binary.right);
            }
            _ => {}
        }
    }

    /// The function that `I.executeScript` sends to the page must stay as it was written.
    fn visit_call_expression(&mut self, call: &CallExpression<'a>) {
        if get_command(call) != Some("executeScript") {
            return walk::walk_call_expression(self, call);
        }
        self.analyze_call(call);
        for argument in call.arguments.iter().skip(1) {
            self.visit_argument(argument);
        }
    }
}
