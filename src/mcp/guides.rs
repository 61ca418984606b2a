//! QA-Use's guides and prompt.

use rmcp::model::{GetPromptResult, JsonObject, Prompt, PromptArgument, PromptMessage, Resource, Role};

use crate::tools::{self, Toolset};

pub const MARKDOWN: &str = "text/markdown";
pub const PROMPT: &str = "aaa_test";
const URI: &str = "qa-use://guides/";
const GUIDES: [(&str, &str); 3] =
    [("getting-started", "Getting Started Guide"), ("workflows", "Testing Workflows"), ("tools", "Tool Reference")];

/// For a kind of test: its names, and how to arrange, act and assert.
const TEMPLATES: [(&str, [&str; 3]); 8] = [
    (
        "login auth signin",
        [
            "Start signed out, and verify that the sign-in form is shown.",
            "Type a wrong password and submit; then type the right one, as '${env.NAME}', and submit.",
            "The wrong password shows its error. The right one shows text that only a signed-in user sees, and the URL has left the form.",
        ],
    ),
    (
        "form forms",
        [
            "Verify that each required field is shown and empty.",
            "Submit with a required field left out; then fill every field with valid values and submit again.",
            "The first try shows the field's message. The second shows a confirmation that repeats a value that you typed.",
        ],
    ),
    (
        "ecommerce shop checkout cart",
        [
            "Pick a product by name, and verify that the cart is empty.",
            "Add the product, change its quantity, and go through the checkout with test payment details only.",
            "The cart shows the product, the quantity and the right total, and the confirmation names the order.",
        ],
    ),
    (
        "navigation nav",
        [
            "Verify that the main menu is shown.",
            "Follow each menu link, go back, and reload one inner page.",
            "After each move, the URL and the page's heading are the expected ones.",
        ],
    ),
    (
        "accessibility a11y",
        [
            "List the controls of the flow by their accessible names; one without a name is a finding.",
            "Do the flow by keyboard alone: Press Tab, Press Enter and Press Escape.",
            "Each control can be reached and used, a dialog closes on Escape, and errors are shown as text.",
        ],
    ),
    (
        "performance speed",
        [
            "Choose the text that means that the page is ready, and how long it may take.",
            "Open the page, reload it, and do its slowest action, waiting for that text each time.",
            "The text appears each time and there are no console errors. In the saved test, give those steps a `timeout` of your budget.",
        ],
    ),
    (
        "mobile responsive",
        [
            "Call update_configuration with vp_type mobile, and verify that the menu button is shown.",
            "Open the collapsed menu, scroll to the feature, and do the flow.",
            "The flow's controls are shown and can be used at that width, and its result is shown.",
        ],
    ),
    (
        "general",
        [
            "Verify that the feature is there.",
            "Do the flow as a user would.",
            "The outcome is shown, and there are no console errors.",
        ],
    ),
];

pub fn resources() -> impl Iterator<Item = Resource> {
    GUIDES.into_iter().map(|(path, name)| Resource::new(format!("{URI}{path}"), name).with_mime_type(MARKDOWN))
}

pub fn read(uri: &str) -> Option<String> {
    Some(match uri.strip_prefix(URI)? {
        "getting-started" => include_str!("guides/getting-started.md").into(),
        "workflows" => include_str!("guides/workflows.md").into(),
        "tools" => {
            format!("# Tools\n{}\n{}", tools::reference_of(Toolset::Sessions), include_str!("guides/statuses.md"))
        }
        _ => return None,
    })
}

pub fn prompt() -> Prompt {
    let argument =
        |(name, about, is_required)| PromptArgument::new(name).with_description(about).with_required(is_required);
    let arguments = [
        (
            "test_type",
            "login, form, e-commerce, navigation, accessibility, performance, mobile, or anything else",
            true,
        ),
        ("url", "Where the test starts", true),
        ("feature", "What is being tested", false),
        ("expected_outcome", "What success looks like", false),
    ];
    Prompt::new(PROMPT, Some("Words a task as arrange, act and assert"), Some(arguments.map(argument).into()))
}

pub fn render(arguments: &JsonObject) -> GetPromptResult {
    let given = |name: &str, default| {
        arguments.get(name).and_then(|value| value.as_str()).filter(|it| !it.trim().is_empty()).unwrap_or(default)
    };
    let (kind, url) = (given("test_type", "general"), given("url", "https://example.com"));
    let (feature, outcome) =
        (given("feature", "core functionality"), given("expected_outcome", "successful completion"));
    let word = kind.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let [.., (_, general)] = TEMPLATES;
    let [arrange, act, assert] =
        TEMPLATES.iter().find(|(names, _)| names.split(' ').any(|name| name == word)).map_or(general, |it| it.1);
    let text = format!(
        "Write a {kind} test.\nURL: {url}\nFeature: {feature}\nExpected outcome: {outcome}\n\n\
         Arrange: Go to {url}. {arrange}\nAct: {act}\nAssert: {assert}\n\n\
         Word it as a task for start_automated_session, with one step on each line and the page's own texts in quotes, such as \
         `Click the Save button` and `Verify that 'Saved' is shown`. It succeeds only if a check holds, so end with one that shows {outcome}."
    );
    GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)])
}
