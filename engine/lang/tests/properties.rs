//! Seeded random input for each parser.
#![allow(clippy::unwrap_used)]

use std::sync::Arc;

use fastrand::Rng;
use rehearse_lang::keys::Chord;
use rehearse_lang::selector::{self, Part, Selector};
use rehearse_lang::vars::{Binding, Vars};
use rehearse_lang::yaml::{self, Dialect};
use rehearse_lang::{parse, template};
use serde_json::{Value, json};

const FRAGMENTS: &str = "' \" \\ $ { } ${ ${{ }} : - # , [ ] ( ) >> > = / * & ! | % @ ` ~ + . a é 日 🎉 0 1.5 yes null \n \t \r \u{7f} \u{85} \
    \u{2028} \u{feff} text= role= :has( :not( nth= env. file: <<";

fn text(random: &mut Rng) -> String {
    let fragments: Vec<_> = FRAGMENTS.split(' ').chain([" "]).collect();
    (0..random.usize(0..8)).map(|_| fragments[random.usize(..fragments.len())]).collect()
}

fn cases(seed: u64) -> impl Iterator<Item = String> {
    let mut random = Rng::with_seed(seed);
    (0..5000).map(move |_| text(&mut random))
}

fn vars(value: &str) -> Vars {
    let mut vars = Vars::new(Arc::default(), Vec::new(), "/nowhere".into());
    vars.set("v", Binding::outside(value));
    vars
}

#[test]
fn written_yaml_reads_back_the_same_in_both_dialects() {
    for text in cases(1) {
        let value = json!({ "key": text, "list": [text, 1, true] });
        for written in [yaml::flow(&value), yaml::format_block(&value)] {
            for dialect in [Dialect::Strict, Dialect::OpenTester] {
                let decoded = yaml::decode::<Value>(&yaml::parse(&written).unwrap(), dialect).0;
                assert_eq!(decoded.unwrap(), value, "{written}");
            }
        }
    }
}

#[test]
fn escaped_and_outside_text_expands_to_itself() {
    for text in cases(2) {
        assert_eq!(vars("").expand(&template::escape(&text)).unwrap(), text);
        assert_eq!(vars(&text).expand("<${v}>").unwrap(), format!("<{text}>"));
    }
}

#[test]
fn an_outside_value_is_always_the_text_of_one_selector_part() {
    for text in cases(3).filter(|text| !text.is_empty() && text.trim() == text) {
        for template in ["role=button[name=\"${v}\"]", "text='${v}'", "text=${v}"] {
            let written = selector::expand(template, &vars(&text)).unwrap();
            match &written.parse::<Selector>().unwrap().parts[..] {
                [Part::Role { name: Some(found), .. } | Part::Text { text: found }] => {
                    assert_eq!(found.value, text, "{written}")
                }
                other => panic!("{written} became {other:?}"),
            }
        }
    }
}

#[test]
fn a_selector_or_chord_is_read_or_refused_with_a_reason() {
    for text in cases(4) {
        let reasons = [
            text.parse::<Selector>().err().map(|it| it.to_string()),
            text.parse::<Chord>().err().map(|it| it.to_string()),
        ];
        assert!(reasons.iter().flatten().all(|reason| reason.contains('`')), "{reasons:?}");
    }
}

#[test]
fn a_damaged_file_gives_a_document_or_an_error_with_a_place() {
    let original = "vars: &v {a: [1, 2]}\ndefine:\n  f: {params: [p], steps: [{action: exec, command: 'echo ${p}'}]}\nsteps:\n  \
        - action: if\n    condition: {type: element_visible, selector: 'li:has(a) >> nth=0'}\n    then:\n      \
        - {action: call, flow: f, args: {p: *v}, timeout: 2}\n  - {action: press, key: Control+a}\n";
    assert!(parse(original, &[]).document.is_some());
    let mut random = Rng::with_seed(5);
    for _ in 0..5000 {
        let from = random.usize(..original.len());
        let to = (from + random.usize(0..12)).min(original.len());
        let damaged = format!("{}{}{}", &original[..from], text(&mut random), &original[to..]);
        let parsed = parse(&damaged, &[]);
        assert_eq!(parsed.document.is_none(), parsed.problems.iter().any(|problem| problem.is_error()), "{damaged}");
        assert!(parsed.problems.iter().all(|problem| problem.at.line > 0), "{damaged}");
    }
}
