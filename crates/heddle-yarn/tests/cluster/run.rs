use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::harness::*;

#[test]
fn arguments_reach_the_command_as_typed() {
    let words: [&[u8]; 12] = [
        b"",
        b"two words",
        b"$HOME $(id) `id`",
        b"{{PWD}} <LOG_DIR> <CPS> <ADD_OPENS>",
        b"it's \"quoted\" \\n \\",
        b"line\nbreak\ttab",
        b"* ? ~ # ! ; & | > <",
        b"--queue",
        b"--",
        "日本語 é".as_bytes(),
        b"\xff\xfe",
        b" x",
    ];
    let cluster = Cluster::start();
    let mut run = cluster.heddle(&["run", "--", "printf", "%s\\0"]);
    let output = run.args(words.map(OsStr::from_bytes)).output().unwrap();
    assert_eq!(output.stdout, words.map(|word| [word, b"\0"].concat()).concat(), "{output:?}");
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn more_containers_than_fit_run_in_turn_and_their_lines_stay_whole() {
    let cluster = Cluster::start();
    let script = "printf $HEDDLE_INDEX; sleep 0.1; printf ' of %s' $HEDDLE_COUNT";
    let output =
        cluster.output(&["run", "--containers", "5", "--memory", "4096", "--", "sh", "-c", script]);
    let mut lines: Vec<&str> = output.lines().collect();
    lines.sort_unstable();
    assert_eq!(lines, ["0 of 5", "1 of 5", "2 of 5", "3 of 5", "4 of 5"]);
    assert_eq!(cluster.last_app()["final_status"], "SUCCEEDED");
}

#[test]
fn one_failed_container_fails_the_run_and_its_logs_remain() {
    let cluster = Cluster::start();
    let script = "echo out$HEDDLE_INDEX; test $HEDDLE_INDEX = 0 || { echo broken >&2; exit 7; }";
    let output =
        cluster.heddle(&["run", "--containers", "2", "--", "sh", "-c", script]).output().unwrap();
    assert_eq!(output.status.code(), Some(7));
    let stderr = text(&output.stderr);
    assert!(stderr.starts_with("broken\n") && stderr.contains("container 1 ("), "{stderr}");

    let app = cluster.last_app();
    assert_eq!([&app["state"], &app["final_status"]], ["FINISHED", "FAILED"]);
    let id = app["id"].as_str().unwrap();
    assert!(cluster.output(&["logs", id]).contains("_000002 stderr <==\nbroken\n"));
    assert_eq!(cluster.output(&["logs", id, "--file", "stdout"]), "out0\nout1\n");
}

#[test]
fn a_container_over_its_memory_is_killed() {
    let cluster = Cluster::start();
    let script = "x=$(head -c 100000000 /dev/zero | tr '\\0' x); sleep 600; echo ${#x}";
    let stderr =
        failure(&mut cluster.heddle(&["run", "--memory", "32", "--", "bash", "-c", script]));
    assert!(stderr.contains("status -104") && stderr.contains("32 MiB"), "{stderr}");
}

#[test]
fn ctrl_c_kills_the_application_and_all_its_processes() {
    let cluster = Cluster::start();
    let (job, pids) = cluster.start_family();
    job.interrupt();
    assert_eq!(job.wait().status.code(), Some(130));
    assert_eq!(cluster.last_app()["state"], "KILLED");
    await_end_of(&pids);
}

#[test]
fn a_run_says_who_killed_it() {
    let cluster = Cluster::start();
    let (job, pids) = cluster.start_family();
    let app = cluster.last_app();
    let id = app["id"].as_str().unwrap();
    assert!(
        cluster.heddle(&["kill", id]).env("HADOOP_USER_NAME", "bo").status().unwrap().success()
    );
    let output = job.wait();
    assert_eq!(output.status.code(), Some(1));
    assert!(text(&output.stderr).contains("killed by user bo"), "{output:?}");
    assert!(cluster.output(&["kill", id]).contains("already ended"));
    await_end_of(&pids);
}

#[test]
fn mistakes_get_their_cause_and_leave_nothing_running() {
    let cluster = Cluster::start();
    for (args, words) in [
        (
            &["run", "--queue", "nope", "--", "true"][..],
            "no queue \"nope\"; use one of root.default",
        ),
        (&["run", "--memory", "9000", "--", "true"], "yarn.scheduler.maximum-allocation-mb"),
        (&["kill", "application_1_0001"], "there is no application application_1_0001"),
        (&["logs", "application_1_0001"], "there is no application application_1_0001"),
    ] {
        let stderr = failure(&mut cluster.heddle(args));
        assert!(stderr.contains(words), "{stderr}");
    }
    let output = cluster.heddle(&["run", "--", "./missing"]).output().unwrap();
    assert_eq!(output.status.code(), Some(127));
    assert!(text(&output.stderr).contains("full path"), "{output:?}");
    assert_eq!(cluster.output(&["apps", "--active", "--json"]), "[]\n");

    cluster.await_log("=\"kill\"");
    let log = cluster.log();
    let kills = Vec::from_iter(log.lines().filter(|line| line.contains("=\"kill\"")));
    // The first run was rejected, so only the second had anything to kill.
    assert!(matches!(kills[..], [only] if only.contains("_0002\" done=true")), "{log}");
}

#[test]
fn a_name_cannot_command_the_terminal() {
    let cluster = Cluster::start();
    cluster.output(&["run", "--", "true", "\x1b[2J\n"]);
    assert_eq!(cluster.last_app()["name"], "true \x1b[2J\n");
    let table = cluster.output(&["apps"]);
    assert!(!table.contains('\x1b') && table.lines().count() == 2, "{table:?}");
}
