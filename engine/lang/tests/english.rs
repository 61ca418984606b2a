//! What plain-English sentences mean, and that no sentence breaks the grammar.
#![allow(clippy::unwrap_used)]

use rehearse_lang::english::{credentials, lower, sentences};
use rehearse_lang::{parse_step, yaml};
use serde_json::Value;

/// The values of each step that the text lowers to, or `?` for a sentence that is not understood.
fn meaning(text: &str) -> String {
    fn values(value: &Value) -> String {
        match value.as_object() {
            Some(fields) => fields.values().map(values).collect::<Vec<_>>().join(" | "),
            None => rehearse_base::text::of_json(value),
        }
    }
    let of = |sentence| {
        let steps = lower(sentence).unwrap_or_default();
        steps.iter().for_each(|step| drop(parse_step(step).unwrap()));
        if steps.is_empty() { "?".into() } else { steps.iter().map(values).collect::<Vec<_>>().join("; ") }
    };
    sentences(text).into_iter().map(of).collect::<Vec<_>>().join("; ")
}

#[track_caller]
fn check(expected: &str, wordings: &[&str]) {
    for wording in wordings {
        assert_eq!(meaning(wording).to_lowercase(), expected.to_lowercase(), "{wording}");
    }
}

#[test]
fn ordinary_rewordings_mean_the_same() {
    check(
        "navigate | /login",
        &[
            "Go to /login",
            "go to '/login'.",
            "1. Navigate to the /login page",
            "- Open /login",
            "Given I am on /login",
            "Step 1: Please visit `/login`",
        ],
    );
    check(
        "navigate | http://localhost:3000/a.html",
        &["Open localhost:3000/a.html", "Go to http://localhost:3000/a.html."],
    );
    check(
        r#"type | field="email" | a@example.com"#,
        &[
            "Type 'a@example.com' in the email field",
            "Enter a@example.com into the Email input",
            "Fill in the email field with “a@example.com”",
            "Fill \"Email\" with \"a@example.com\"",
            "Set Email to 'a@example.com'",
            "In the email box, type 'a@example.com'",
            "Enter email 'a@example.com'",
            "type ‘a@example.com’ in the field labelled Email",
            "Enter 'a@example.com' as the email",
        ],
    );
    check(
        r#"type | field="first name" | it's. Me"#,
        &["Type 'it's. Me' in the first name field", "Type \"it's. Me\" in First Name"],
    );
    check(
        r#"click | button="Continue""#,
        &[
            "Click the Continue button",
            "Then click on the 'Continue' button!",
            "Press the Continue button",
            "Tap the button labeled \"Continue\"",
        ],
    );
    check(r#"click | clickable="Sign in""#, &["Click Sign in", "click 'Sign in'", "Press Sign in"]);
    check(
        r#"click | link="Terms and Conditions""#,
        &["Click the Terms and Conditions link", "Follow the 'Terms and Conditions' link"],
    );
    check(
        r#"click | :is(tr, li, [role=row]):has-words("Lamp") >> clickable="Delete""#,
        &["Click Delete in the Lamp row", "Click 'Delete' in the row containing 'Lamp'"],
    );
    check(r#"click | button="Add" >> nth=1"#, &["Click the second Add button"]);
    check("click | ref=e12", &["Click e12", "Click [e12]"]);
    check("press | Enter", &["Press Enter", "Hit the Enter key"]);
    check(r#"select | field="size" | Large"#, &["Select 'Large' from the size dropdown", "Choose Large in Size"]);
    check(
        r#"check | checkable="Remember me""#,
        &["Check the Remember me checkbox", "Tick 'Remember me'", "Check the 'Remember me' box"],
    );
    check(
        "assert | element_contains_text | body | Welcome",
        &[
            "Verify that 'Welcome' is shown",
            "Verify 'Welcome' is visible",
            "Check that the page contains \"Welcome\"",
            "I should see 'Welcome'",
            "Assert the text 'Welcome' appears",
            "Make sure Welcome is displayed",
            "'Welcome' should be visible",
            "Assert: the page shows 'Welcome'",
            "Expect 'Welcome'",
            "Verify the 'Welcome' message is shown",
            "Ensure that 'Welcome' is visible on the page",
        ],
    );
    check(
        "assert | element_contains_text | body | Error | true",
        &["Verify that 'Error' is not shown", "I should not see 'Error'", "Check the page does not contain 'Error'"],
    );
    check("assert | url_contains | /done", &["Verify the URL contains /done", "The url should contain '/done'"]);
    check("assert | url_equals | /done", &["Verify that I am on /done", "Verify the user is redirected to /done"]);
    check(r#"assert | element_state | button="Pay" | disabled"#, &["Verify that the Pay button is disabled"]);
    check(r#"assert | element_value | field="Name" | guest"#, &["Verify the Name field has the value 'guest'"]);
    check(
        "wait | element_contains_text | body | Ready",
        &["Wait for 'Ready' to appear", "Wait until 'Ready' is shown"],
    );
    check("back", &["Go back to the previous page", "Click the browser back button"]);
    check("wait | 0.5", &["Wait 500 ms", "Wait for 0.5 seconds"]);
}

#[test]
fn sentences_and_clauses_keep_their_order() {
    check(
        r#"navigate | /; type | field="a" | 1; type | field="b" | 2; click | clickable="Save"; assert | element_contains_text | body | Saved. Thanks"#,
        &[
            "Go to /. Type '1' in A and '2' in B, then click Save and verify that 'Saved. Thanks' is shown.",
            "Arrange:\r\n 1) Go to /\r\n\r\nAct:\r\n * Type '1' in A; type '2' in B\r\n * Click Save\r\n**Assert**\r\n - 'Saved. Thanks' is shown",
        ],
    );
}

#[test]
fn what_could_mean_two_things_is_not_understood() {
    check(
        "?",
        &[
            "Buy the cheapest mug",
            "Verify that the dashboard is shown",
            "Verify the login works",
            "Click the button",
            "Click Save if it is enabled",
            "Don't click Delete",
            "Type something in the search box",
            "Enter a valid email",
            "Check 'News'",
            "Click Save or Cancel",
            "Verify that 'Order",
            "Go to the login page",
            "Click Save twice",
            "Verify that '' is shown",
            "Verify 'A' or 'B' is shown",
            "Click Save and celebrate",
            "Verify that an error message is shown",
            "Verify that no error message is shown",
            "Verify the Dashboard page is shown",
            "Verify that the error message is not shown",
            "Verify the Login form is not displayed",
            "Wait for the Loading spinner to disappear",
            "Verify that Payment error is not shown",
            "Verify that No errors are shown",
            "Verify the table has 3 rows",
            "Verify that the Name field contains 'Jo'",
            "Check the error message",
            "Select the first option from the Country dropdown",
            "Click the first product",
            "Press Delete",
        ],
    );
}

#[test]
fn passwords_in_a_task_are_found() {
    for task in [
        "Type 'hunter2' in the password field",
        "Log in as admin with password hunter2 and look around",
        "Sign in (user: me, password: hunter2 )",
        "Log in. The password is 'hunter2'.",
        "Use 'hunter2' as the password to get in",
        "Log in with admin / hunter2",
        "Log in as bob, pass hunter2",
        "Log in with the password for bob, which is hunter2",
        "Paste 'hunter2' into the Confirm password field",
    ] {
        assert_eq!(credentials(task), ["hunter2"], "{task}");
    }
    for task in ["Log in with password sunshine and open the cart", "The password is sunshine."] {
        assert_eq!(credentials(task), ["sunshine"], "{task}");
    }
    assert_eq!(
        credentials(
            "Reset the password for a user. Type '${env.X}' in the password field. Verify 'Wrong password' is shown"
        ),
        [""; 0]
    );
}

#[test]
fn any_words_lower_to_valid_steps_or_to_nothing_and_quoted_text_stays_text() {
    let pieces: Vec<_> = "click type verify the in and then , . that is shown not button field row first 'a' \"b\\\" `c` ' ’ “ é 日本 / ${x} 1. >> # e1 with select from press wait password: \n"
        .split(' ')
        .collect();
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..4000 {
        let text: String = (0..random.usize(1..9))
            .flat_map(|_| [pieces[random.usize(..pieces.len())], if random.u8(..8) == 0 { "" } else { " " }])
            .collect();
        credentials(&text);
        let steps = sentences(&text).into_iter().filter_map(lower).flatten();
        steps.for_each(|step| assert!(step["action"].is_string() && yaml::parse(&yaml::flow(&step)).is_ok(), "{text}"));

        let name: String = text.chars().filter(|c| !"'\n$".contains(*c)).collect();
        if let Some(step) = lower(&format!("Click the 'x{name}x' button")).and_then(|mut steps| steps.pop()) {
            let selector = parse_step(&step).unwrap().action.selector().unwrap().constant().unwrap();
            assert_eq!((selector.parts.len(), selector.name()), (1, Some(format!("x{name}x").as_str())));
        }
    }
}
