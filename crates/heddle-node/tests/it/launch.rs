use heddle_model::ExitStatus;
use heddle_wire::Credentials;
use heddle_wire::proto::StringStringMapProto;

use crate::cluster::*;

fn variables(pairs: &[(&str, &str)]) -> Vec<StringStringMapProto> {
    let entry = |&(key, value): &(&str, &str)| StringStringMapProto {
        key: Some(key.into()),
        value: Some(value.into()),
    };
    pairs.iter().map(entry).collect()
}

#[tokio::test]
async fn a_container_sees_its_own_variables_and_few_of_the_servers() {
    let cluster =
        Cluster::with(|options| options.extra_env.push(("EXTRA".into(), "$x y".into()))).await;
    let mut context = cluster.script("env; cat $HADOOP_TOKEN_FILE_LOCATION; ls -d tmp");
    context.environment = variables(&[
        ("A", "{{B}}<CPS>${C}"),
        ("B", "early"),
        ("B", "$C-b"),
        ("C", "c d"),
        ("CONTAINER_ID", "mine"),
        ("HERE", "{{PWD}}"),
    ]);
    let mut credentials = Credentials::default();
    credentials.secrets.insert("shuffle".into(), b"secret".to_vec());
    context.tokens = Some(credentials.encode());
    let end = cluster.run(&context).await;
    assert_eq!((end.exit, &*end.diagnostics), (ExitStatus::SUCCESS, ""));

    let output = cluster.stdout(end.id);
    let (id, port) = (format!("CONTAINER_ID={}", end.id), format!("NM_PORT={}", cluster.id.port));
    for line in ["A=c d-b:c d", "EXTRA=$x y", "USER=alice", &id, &port] {
        assert!(output.lines().any(|found| found == line), "{line} in {output}");
    }
    assert!(output.lines().any(|l| l.starts_with("HERE=/") && l.ends_with(&end.id.to_string())));
    assert!(output.ends_with("shuffle\x06secrettmp\n"), "{output}");
    assert!(std::env::var_os("CARGO_PKG_NAME").is_some() && !output.contains("CARGO_PKG_NAME"));
}

#[tokio::test]
async fn a_failure_has_its_status_and_the_end_of_stderr() {
    let cluster = Cluster::start().await;
    let end =
        cluster.run(&cluster.script("{ echo first; seq 5000; echo last; } >&2; exit 3")).await;
    assert_eq!(end.exit, ExitStatus(3));
    assert!(end.diagnostics.ends_with("last\n") && !end.diagnostics.contains("first"));

    assert_eq!(cluster.run(&cluster.script("kill -9 $$")).await.exit, ExitStatus(137));
    let end = cluster.run(&command("no-such-program")).await;
    assert_eq!(end.exit, ExitStatus(127));
    assert!(end.diagnostics.contains("no-such-program"), "{}", end.diagnostics);
}

#[tokio::test]
async fn a_variables_name_is_never_a_command() {
    let cluster = Cluster::start().await;
    let trace = cluster.dir.path().join("ran");
    for name in [&format!("A=1; touch {}; B", trace.display()), "", "1A", "a.b"] {
        let mut context = command("true");
        context.environment = variables(&[(name, "x")]);
        let end = cluster.run(&context).await;
        assert_eq!(end.exit, ExitStatus::INVALID);
        assert!(end.diagnostics.contains("name of an environment variable"));
    }
    assert!(!trace.exists());
}

#[tokio::test]
async fn directories_may_have_spaces_and_quotes() {
    let cluster = Cluster::with(|options| {
        options.local_dir.push("it's $local, here");
        options.log_dir.push("my \"logs\"");
    })
    .await;
    let end = cluster.run(&command("ls {{PWD}}/tmp {{LOCAL_DIRS}} 1> <LOG_DIR>/stdout")).await;
    assert_eq!(end.exit, ExitStatus::SUCCESS, "{}", end.diagnostics);
    assert!(cluster.stdout(end.id).contains(&end.id.to_string()));
}

#[tokio::test]
async fn module_options_follow_the_version_of_java() {
    for (version, opens) in [("1.8.0_392", false), ("17.0.9", true)] {
        let home = tempfile::tempdir().unwrap();
        std::fs::write(home.path().join("release"), format!("JAVA_VERSION=\"{version}\"\n"))
            .unwrap();
        let java = ("JAVA_HOME".to_owned(), home.path().into());
        let cluster = Cluster::with(|options| options.extra_env.push(java)).await;
        let end = cluster.run(&command("echo java <ADD_OPENS> > <LOG_DIR>/stdout")).await;
        assert_eq!(end.exit, ExitStatus::SUCCESS);
        assert_eq!(cluster.stdout(end.id).contains("--add-opens"), opens);
    }
}

#[tokio::test]
async fn mapreduce_is_not_launched_and_is_told_why() {
    let cluster = Cluster::start().await;
    for class in ["mapreduce.v2.app.MRAppMaster", "mapred.YarnChild"] {
        let end = cluster.run(&command(&format!("true org.apache.hadoop.{class} 1>out"))).await;
        assert_eq!(end.exit, ExitStatus(-1000));
        assert!(end.diagnostics.contains("needs the shuffle service"), "{end:?}");
    }
}
