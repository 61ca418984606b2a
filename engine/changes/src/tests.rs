//! Seeded properties of the readers.
#![allow(clippy::unwrap_used)]

use std::path::Path;

use crate::suites::reports::{self, CargoOutput};
use crate::suites::{Status, SuiteResult};
use crate::{complexity, coverage, imports};

#[test]
fn no_text_breaks_a_reader() {
    let pieces: Vec<_> = "import |from |'./a'|require(|)|(|{|}|=>|`|${|é|\n|def |fn |if |<script>|</script>|@import |url(|SF:a\n|DA:1,|-1|end_of_record\n|<class filename='a'>|<testcase>|<failure/>|test a ... |---- a stdout ----| panicked at |:|.|\"".split('|').collect();
    let (mut random, folder) = (fastrand::Rng::with_seed(7), tempfile::tempdir().unwrap());
    for _ in 0..1000 {
        let text: String = (0..random.usize(..12)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        for path in ["a.tsx", "a.py", "a.rs", "a.vue"] {
            let bodies = imports::facts(path, Some(text.as_bytes())).bodies;
            assert!(bodies.windows(2).all(|pair| pair[0].end <= pair[1].start), "{text}");
            assert!(complexity::measure(path, &text).iter().flatten().all(|it| it.complexity >= 1), "{text}");
        }
        let (path, mut cargo) = (folder.path().join("report"), CargoOutput::default());
        std::fs::write(&path, &text).unwrap();
        assert!(
            coverage::read(&path, folder.path(), folder.path())
                .iter()
                .all(|it| it.totals.lines.covered <= it.totals.lines.total)
        );
        text.lines().for_each(|line| cargo.read(line));
        assert_ne!(SuiteResult::of(cargo.tests).status, Status::Passed, "{text}");
    }
}

#[test]
fn a_report_passes_only_if_it_is_whole_with_a_pass_and_no_failure() {
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..1000 {
        let cases: Vec<_> = (0..random.usize(..4))
            .map(|_| ["", "<skipped/>", "<failure/>", "<error>x</error>"][random.usize(..4)])
            .collect();
        let whole = format!(
            "<testsuite>{}</testsuite>",
            cases.iter().map(|it| format!("<testcase>{it}</testcase>")).collect::<String>()
        );
        let passes = |xml: &str| {
            reports::junit(xml, Path::new(""), Path::new(""))
                .is_ok_and(|it| SuiteResult::of(it).status == Status::Passed)
        };
        assert_eq!(
            passes(&whole),
            cases.contains(&"") && cases.iter().all(|it| ["", "<skipped/>"].contains(it)),
            "{whole}"
        );
        assert!(!passes(&whole[..random.usize(..whole.len())]));
    }
}

#[test]
fn xml_nests_only_so_deep_but_its_text_is_free() {
    let deep = "<a>".repeat(100_000);
    assert!(reports::xml(&format!("<a><![CDATA[x]]>{deep}")).unwrap_err().contains("limit"));
    assert!(reports::xml(&format!("<a><![CDATA[{deep}]]></a>")).is_ok());
}
