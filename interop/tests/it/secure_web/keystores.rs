//! Files that the JDK's `keytool` and `hadoop credential` have written.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime};

use heddle_config::{Config, Environment};
use heddle_interop::*;
use heddle_model::Timestamp;
use heddle_tls::ServerIdentity;

const DAY: Duration = Duration::from_secs(86_400);

/// Loads the web's keystore as a start does, with these keys in `ssl-server.xml`.
fn load(dir: &Path, file: &str, keys: &[(&str, &str)]) -> Result<Timestamp, String> {
    let keys = [&[("ssl.server.keystore.location", file)], keys].concat();
    write_site(&dir.join("ssl-server.xml"), &keys).unwrap();
    let loaded = heddle_config::load(dir, &Environment::of_user("yarn")).into_result();
    let (Config { web, .. }, _) = loaded.map_err(|error| error.to_string())?;
    assert!(!format!("{web:?}").contains("-word"));
    let identity = ServerIdentity::load(&web.tls.unwrap()).map_err(|error| error.to_string())?;
    Ok(identity.certificates()[0].ends)
}

#[test]
#[ignore = "needs Java; run `cargo xtask test`"]
fn every_format_opens_with_passwords_from_a_provider_or_the_xml() {
    let scratch = tempfile::tempdir().unwrap();
    let (dir, ports) = (scratch.path(), ManagerPorts::reserve().unwrap());
    write_single_queue_conf(dir, &ports, &[("yarn.http.policy", "HTTPS_ONLY")]).unwrap();
    let store = ("ssl.server.keystore.password", "store-word");
    let key = ("ssl.server.keystore.keypassword", "key-word");
    let refusal = |file, keys: &[_], words: &str| {
        let why = load(dir, file, keys).unwrap_err();
        assert!(why.contains(words) && !why.contains("-word"), "{file}: {why}");
    };
    for (file, options) in [
        ("jks", "-storetype JKS -keyalg RSA -keypass key-word"),
        ("jceks", "-storetype JCEKS -keyalg EC -keypass key-word"),
        ("pkcs12", "-storetype PKCS12 -keyalg EC -groupname secp384r1"),
        ("of-java-8", "-storetype PKCS12 -keyalg RSA -J-Dkeystore.pkcs12.legacy"),
    ] {
        let own =
            format!("-keystore {file} -storepass store-word -dname CN=localhost -validity 10");
        keytool(dir, &format!("-genkeypair {own} {options}")).unwrap();
        let left = load(dir, file, &[store, key]).unwrap().since(SystemTime::now().into());
        assert!((9 * DAY..11 * DAY).contains(&left), "{file}: {left:?}");
        refusal(file, &[(store.0, "wrong-word"), key], "password is wrong");
        let bytes = fs::read(dir.join(file)).unwrap();
        for length in (0..bytes.len()).step_by(37) {
            assert!(heddle_tls::Store::parse(&bytes[..length], None).is_err(), "{file} {length}");
        }
    }
    refusal("jks", &[store], "the password of its key is wrong");
    refusal("absent", &[store], "ssl.server.keystore.location");
    refusal("yarn-site.xml", &[store], "no JKS, JCEKS or PKCS #12");
    refusal("jks", &[store, key, ("ssl.server.exclude.cipher.list", "TLS_.*")], "no cipher suite");

    let provider = format!("localjceks://file{}/passwords.jceks", dir.display());
    for (alias, value) in [key, store] {
        let mut create = Tools::find().unwrap().hadoop_java(None, LogLevel::Error).unwrap();
        create.env_remove("HADOOP_CREDSTORE_PASSWORD");
        create.arg("org.apache.hadoop.security.alias.CredentialShell");
        output_of(create.args(["create", alias, "-value", value, "-provider", &provider])).unwrap();
    }
    let path = "hadoop.security.credential.provider.path";
    let (remote, no_xml) =
        ("jceks://hdfs@nn/a", ("hadoop.security.credential.clear-text-fallback", "false"));
    let both = format!("localjceks://file{}/absent,{provider}", dir.display());
    load(dir, "jks", &[(path, &both), (store.0, "wrong-word")]).unwrap();
    load(dir, "jks", &[(path, remote), store, key]).unwrap();
    refusal("jks", &[(path, remote), store, key, no_xml], remote);
    fs::write(dir.join("own"), "wrong-word\n").unwrap();
    let own = ("hadoop.security.credstore.java-keystore-provider.password-file", "own");
    refusal("jks", &[(path, &provider), own], "passwords.jceks");
    fs::write(dir.join("own"), "\u{feff}none\r\n").unwrap();
    load(dir, "jks", &[(path, &provider), own]).unwrap();

    // The line of a mistake is not shown, as it may hold a password.
    let cut = "<configuration><property><name>a</name><value>store-word</value></configuration>";
    fs::write(dir.join("ssl-server.xml"), cut).unwrap();
    let loaded = heddle_config::load(dir, &Environment::of_user("yarn")).into_result();
    let why = loaded.unwrap_err().to_string();
    assert!(why.contains("ssl-server.xml:1") && !why.contains("-word"), "{why}");
}

#[test]
#[ignore = "needs openssl; run `cargo xtask test`"]
fn a_certificate_of_version_1_is_served() {
    let scratch = tempfile::tempdir().unwrap();
    let (dir, ports) = (scratch.path(), ManagerPorts::reserve().unwrap());
    write_single_queue_conf(dir, &ports, &[("yarn.http.policy", "HTTPS_ONLY")]).unwrap();
    for arguments in [
        "req -newkey rsa:2048 -nodes -keyout key -out request -subj /CN=localhost",
        "x509 -req -in request -signkey key -out certificate",
        "pkcs12 -export -in certificate -inkey key -out store -passout pass:store-word",
    ] {
        output_of(Command::new("openssl").current_dir(dir).args(arguments.split(' '))).unwrap();
    }
    load(dir, "store", &[("ssl.server.keystore.password", "store-word")]).unwrap();
}
