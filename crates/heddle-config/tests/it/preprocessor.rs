//! The submission preprocessor's file.

use heddle_config::{Diagnostic, SubmissionRules};
use heddle_model::{AppId, Master, Submission};

use crate::{dir_with, load_lines};

const RULES: &str = "# Gateways\ngw1.corp Q=a NL=gpu TA=Gate\n\ngw\\d Q=b\n^gw2 TA=two\n* Q=c\n";

fn load(text: &str) -> (SubmissionRules, Vec<Diagnostic>) {
    let loaded = SubmissionRules::load(&dir_with(&[("rules", text)]).path().join("rules"));
    (loaded.best_effort().unwrap().clone(), loaded.diagnostics)
}

/// The queue, the label and the tags.
fn outcome(rules: &SubmissionRules, host: &str) -> String {
    let mut app = Submission::new(AppId { cluster: 1, number: 1 }, Master::Unmanaged);
    rules.apply(&[host.to_owned()], &mut app);
    format!(
        "{} {} {}",
        app.queue,
        app.label.unwrap_or_default(),
        Vec::from_iter(app.tags).join(",")
    )
}

#[test]
fn a_name_beats_the_last_pattern_which_beats_the_star_however_the_file_was_saved() {
    let saved = [
        RULES.to_owned(),
        format!("\u{feff}{}", RULES.replace("# Gateways\n", "").replace('\n', "\r\n\r\n")),
        RULES.replace('\n', "\r"),
        RULES.replace('\n', " \n  ").replace(" Q", "\tQ").replace(" T", "\u{a0}T"),
    ];
    for text in saved {
        let (rules, findings) = load(&text);
        assert_eq!(findings, [], "{text:?}");
        let outcomes = ["gw1.corp", "x.gw1", "gw2.corp", "desk"].map(|host| outcome(&rules, host));
        assert_eq!(outcomes, ["a gpu Gate", "b  ", "default  two", "c  "], "{text:?}");
    }
}

#[test]
fn a_fault_is_pointed_at_and_says_what_is_lost() {
    for (line, says, is_error, queue) in [
        ("gw", "the line is ignored", false, "c"),
        ("gw Q=a NL=", "not KEY=VALUE", false, "a"),
        ("gw Q=a TA=userid=ana", "not KEY=VALUE", false, "a"),
        ("gw q=a", "the whole file is ignored", false, "default"),
        ("*w Q=a", "matches no host", false, "c"),
        ("^(?!desk) Q=a", "look-around", true, "c"),
    ] {
        let (rules, findings) = load(&format!("* Q=c\n{line}\n"));
        let [only] = &findings[..] else { panic!("{line}: {findings:?}") };
        assert!(only.message.contains(says), "{line}: {only:?}");
        assert_eq!((only.place.as_ref().unwrap().line(), only.is_error()), (2, is_error), "{line}");
        assert_eq!(outcome(&rules, "gw").trim_end(), queue, "{line}");
    }
}

#[test]
fn a_missing_or_empty_file_is_a_warning() {
    let on = "yarn.resourcemanager.submission-preprocessor.enabled=true";
    let absent = "yarn.resourcemanager.submission-preprocessor.file-path=/nowhere/rules";
    let dir = dir_with(&[("rules", "")]);
    let empty = absent.replace("/nowhere", dir.path().to_str().unwrap());
    for (lines, says) in [
        (&[on][..], "has no rules"),
        (&[on, absent], "cannot be read"),
        (&[on, &empty], "a file that has no rules"),
    ] {
        let (_, warnings) = load_lines(lines).into_result().unwrap();
        assert!(matches!(&warnings[..], [only] if only.message.contains(says)), "{warnings:?}");
    }
}
