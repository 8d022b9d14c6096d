use std::fs;
use std::io::{Cursor, Write};
use std::path::Path;

use heddle_model::*;
use heddle_node::ArchiveLimits;
use heddle_wire::proto::LocalResourceTypeProto::{self, Archive, File, Pattern};
use heddle_wire::proto::*;
use tar::EntryType::{self, Link, Regular, Symlink};
use zip::write::SimpleFileOptions;

use crate::cluster::*;

fn resource(key: &str, path: &Path, kind: LocalResourceTypeProto) -> StringLocalResourceMapProto {
    let modified = Timestamp::from(path.metadata().unwrap().modified().unwrap());
    let file = Some(path.to_str().unwrap().to_owned());
    let value = LocalResourceProto {
        resource: Some(UrlProto { scheme: Some("file".into()), file, ..Default::default() }),
        timestamp: Some(modified.0 as i64),
        r#type: Some(kind.into()),
        pattern: (kind == Pattern).then(|| "(?:classes/|lib/).*".to_owned()),
        ..Default::default()
    };
    StringLocalResourceMapProto { key: Some(key.into()), value: Some(value) }
}

fn with(
    context: ContainerLaunchContextProto,
    resources: impl Into<Vec<StringLocalResourceMapProto>>,
) -> ContainerLaunchContextProto {
    ContainerLaunchContextProto { local_resources: resources.into(), ..context }
}

/// Each entry's text is its content or, for a link, its target. Names are written unchecked.
fn tar(entries: &[(&str, EntryType, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for &(name, kind, text) in entries {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        let content = if matches!(kind, Link | Symlink) {
            header.set_link_name_literal(text).unwrap();
            ""
        } else {
            text
        };
        header.set_size(content.len() as u64);
        header.set_cksum();
        builder.append(&header, content.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

fn zip(entries: &[(&str, EntryType, &str)]) -> Vec<u8> {
    let (mut writer, options) =
        (zip::ZipWriter::new(Cursor::new(Vec::new())), SimpleFileOptions::default());
    for &(name, kind, text) in entries {
        if kind == Symlink {
            writer.add_symlink(name, text, options).unwrap();
        } else {
            writer.start_file(name, options).unwrap();
            writer.write_all(text.as_bytes()).unwrap();
        }
    }
    writer.finish().unwrap().into_inner()
}

async fn refusal(
    cluster: &Cluster,
    resources: impl Into<Vec<StringLocalResourceMapProto>>,
) -> String {
    let end = cluster.run(&with(command("true"), resources)).await;
    assert_eq!(end.exit, ExitStatus::INVALID);
    end.diagnostics
}

#[tokio::test]
async fn each_kind_of_resource_is_laid_out_as_stock_does() {
    let cluster = Cluster::start().await;
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    let environment = [
        ("./bin/a", Regular, "old"),
        ("bin/a", Regular, "t"),
        ("bin/soft", Symlink, "a"),
        ("hard", Link, "bin/a"),
        ("sh", Symlink, "/bin/bash"),
    ];
    gzip.write_all(&tar(&environment)).unwrap();
    let jar = zip(&[("lib/a", Regular, "j"), ("x/lib/a", Regular, "")]);
    let resources = [
        resource("deep/er/tool", &cluster.write("a tool.zip", "#!/bin/sh\necho ran"), File),
        resource("conf", &cluster.write("conf.ZIP", zip(&[("d/a", Regular, "z")])), Archive),
        resource("env", &cluster.write("env.tar.gz", gzip.finish().unwrap()), Archive),
        resource("plain", &cluster.write("plain.txt", "p"), Archive),
        resource("job.jar", &cluster.write("job.jar", jar), Pattern),
    ];
    let script = "cat conf/d/a env/bin/soft env/hard plain job.jar/lib/a; env/sh -c deep/er/tool; ls job.jar/";
    let end = cluster.run(&with(cluster.script(script), resources)).await;
    assert_eq!(cluster.stdout(end.id), "zttpjran\njob.jar\nlib\n", "{}", end.diagnostics);
}

#[tokio::test]
async fn a_resource_is_fetched_once_and_freed_with_its_last_application() {
    let cluster = Cluster::start().await;
    let source = cluster.write("libs.zip", zip(&[("a", Regular, "x")]));
    let context = with(cluster.script("readlink libs"), [resource("libs", &source, Archive)]);
    let (first, second) =
        tokio::join!(cluster.launch(APP, &context), cluster.launch(APP, &context));
    let copy = cluster.lines(first, 1).await.remove(0);
    assert_eq!(cluster.lines(second, 1).await, [&*copy]);
    fs::remove_file(source).unwrap();
    assert_eq!(cluster.lines(cluster.launch(OTHER_APP, &context).await, 1).await, [&*copy]);

    cluster.order(HeartbeatResponse { clean_up: vec![APP], ..Default::default() }).await;
    until(|| !cluster.options.local_dir.join("node-work").join(APP.to_string()).exists()).await;
    assert_eq!(cluster.lines(cluster.launch(OTHER_APP, &context).await, 1).await, [&*copy]);
    cluster.order(HeartbeatResponse { clean_up: vec![OTHER_APP], ..Default::default() }).await;
    until(|| !Path::new(&copy).exists()).await;
}

#[tokio::test]
async fn a_resource_that_cannot_be_had_says_why() {
    let cluster = Cluster::start().await;
    let path = cluster.write("data", "x");
    let mut remote = resource("a", &path, File);
    remote.value.as_mut().unwrap().resource.as_mut().unwrap().scheme = Some("hdfs".into());
    assert!(refusal(&cluster, [remote]).await.contains("use a stock NodeManager"));
    let mut stale = resource("a", &path, File);
    stale.value.as_mut().unwrap().timestamp = Some(1);
    assert!(refusal(&cluster, [stale]).await.contains("changed after it was submitted"));
    let directory = resource("a", cluster.dir.path(), File);
    assert!(refusal(&cluster, [directory]).await.contains("no regular file"));

    let (good, aside) = (resource("a", &path, File), path.with_extension("aside"));
    fs::rename(&path, &aside).unwrap();
    assert!(refusal(&cluster, [good.clone()]).await.contains(path.to_str().unwrap()));
    fs::rename(&aside, &path).unwrap();
    assert_eq!(cluster.run(&with(command("true"), [good])).await.exit, ExitStatus::SUCCESS);
}

#[tokio::test]
async fn neither_an_archive_nor_a_key_writes_outside() {
    let cluster = Cluster::start().await;
    let outside = cluster.dir.path().join("outside");
    fs::create_dir(&outside).unwrap();
    let victim = cluster.write("outside/victim", "safe");
    let (outside_name, victim_name) = (outside.to_str().unwrap(), victim.to_str().unwrap());
    // From `local/node-work/resources/<number>/<name>`.
    let climb = "../../../../../outside/victim";
    let through_link = [("d", Symlink, outside_name), ("d/new", Regular, "x")];
    let hostile = [
        ("0.zip", zip(&[(climb, Regular, "x")])),
        ("1.tar", tar(&[(climb, Regular, "x")])),
        ("2.zip", zip(&through_link)),
        ("3.tar", tar(&through_link)),
        ("4.tar", tar(&[("d", Symlink, outside_name), ("d/new", Symlink, "x")])),
        ("5.tar", tar(&[("h", Link, climb)])),
        ("6.tar", tar(&[("h", Link, victim_name)])),
        ("7.tar", tar(&[("d", Symlink, outside_name), ("h", Link, "d/victim")])),
    ];
    for (name, bytes) in hostile {
        let why = refusal(&cluster, [resource("a", &cluster.write(name, bytes), Archive)]).await;
        assert!(why.contains(name) && why.contains("entry"), "{why}");
    }
    let contained = [("s", Symlink, victim_name), ("s", Regular, "x"), (victim_name, Regular, "x")];
    let contained = resource("a", &cluster.write("8.tar", tar(&contained)), Archive);
    assert_eq!(cluster.run(&with(command("true"), [contained])).await.exit, ExitStatus::SUCCESS);

    for key in ["../../../../outside/new", &format!("{outside_name}/new"), "", "."] {
        assert!(refusal(&cluster, [resource(key, &victim, File)]).await.contains("not inside"));
    }
    let door = resource("a", &cluster.write("9.tar", tar(&through_link[..1])), Archive);
    assert!(refusal(&cluster, [door, resource("a/d/new", &victim, File)]).await.contains("link"));

    assert_eq!(fs::read_dir(&outside).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(&victim).unwrap(), "safe");
}

#[tokio::test]
async fn an_archive_past_a_limit_is_refused() {
    let limits = ArchiveLimits { bytes: 1000, entries: 3 };
    let cluster = Cluster::with(|options| options.archive_limits = limits).await;
    let (half, huge) = ("x".repeat(501), "x".repeat(2 << 20));
    for (name, bytes, words) in [
        ("0.zip", zip(&[("a", Regular, &half), ("b", Regular, &half)]), "over 1000 bytes"),
        ("1.tar", tar(&[("a", Regular, ""); 4]), "more than 3 entries"),
        ("2.tar", tar(&[("a/b/c/d", Regular, "")]), "more than 3 entries"),
        ("3.tar", tar(&[("name", EntryType::GNULongName, &huge)]), "header is too large"),
        ("4.zip", b"not a zip".to_vec(), "cannot localize"),
    ] {
        let why = refusal(&cluster, [resource("a", &cluster.write(name, bytes), Archive)]).await;
        assert!(why.contains(words), "{why}");
    }
}
