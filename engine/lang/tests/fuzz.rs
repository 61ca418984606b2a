//! Damaged input is read or refused, and never breaks a parser.
#![allow(clippy::unwrap_used)]

use std::sync::Arc;

use rehearse_fuzz::fuzz;
use rehearse_lang::english::{credentials, is_a_check, lower_all};
use rehearse_lang::selector::{self, Selector};
use rehearse_lang::template::{self, Part};
use rehearse_lang::vars::{Binding, Vars};
use rehearse_lang::{parse_step, yaml};
use serde_json::json;

#[test]
fn selectors() {
    let corpus = [
        r#"role=button[name="Save \"x\""i][checked=true][level=2] >> nth=-1"#,
        r"text=/a\/b+[c/]/i >> visible=true",
        r#"ul > li:has(a[href^='/x' i]):not(.b, #c):has-text("d") ~ p:visible"#,
        r#"iframe#a\31 >> internal:label="Email"s >> //form/button[@id='a']"#,
        "div:is(:text-is('a'), :text-matches('b', 'i')):nth-child(2n + 1)::before",
        "testid=a >> placeholder='b' >> label=c >> css=d >> xpath=(//e)[1] >> ref=e12",
    ];
    fuzz(&corpus, |text| {
        if let Err(reason) = text.parse::<Selector>() {
            assert!(reason.to_string().contains('`'), "{reason}");
        }
        if !text.trim().is_empty() && text.len() < 1000 {
            let quoted: Selector = format!("role=link[name={}]", selector::quote(text)).parse().unwrap();
            assert_eq!(quoted.name(), Some(text));
        }
    });
}

#[test]
fn interpolation() {
    let corpus = [
        r"a ${v} \${v} ${vars.user.mails.0} ${none:-b} ${env.HOME} $${now} ${random}",
        "${{file:${v}/a.txt}} ${{other}} ${user}",
        r#"role=button[name="${v}"] >> text=/${v}/ >> #a${v} >> //b[@c='${v}']"#,
    ];
    let mut vars = Vars::new(Arc::default(), Vec::new(), "/nowhere".into());
    vars.set("v", Binding::outside("${v}\"'"));
    vars.define("user", json!({ "mails": ["${v}", "${user}"] }));
    fuzz(&corpus, |text| {
        let written = |part| match part {
            Part::Literal(written) | Part::Hole { written, .. } => written,
            Part::Escape => r"\${",
        };
        assert_eq!(String::from_iter(template::parts(text).into_iter().map(written)), text);
        assert_eq!(vars.expand(&template::escape(text)).unwrap(), text);
        let _ = (vars.expand(text), selector::expand(text, &vars));
    });
}

#[test]
fn english() {
    let corpus = Vec::from_iter(include_str!("english.rs").split('"').filter(|text| lower_all(text).is_some()));
    assert!(corpus.len() > 50);
    fuzz(&corpus, |text| {
        is_a_check(text);
        assert!(credentials(text).iter().all(|found| text.contains(found)));
        for step in lower_all(text).into_iter().flatten() {
            assert!(yaml::parse(&yaml::flow(&step)).is_ok());
            let _ = parse_step(&step);
        }
    });
}
