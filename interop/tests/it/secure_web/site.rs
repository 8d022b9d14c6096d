//! A manager's conf directory, and curl as its visitor.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use heddle_interop::*;
use serde_json::{Value, json};
use tempfile::TempDir;

pub type Environment = Vec<(&'static str, OsString)>;

pub const FILTER: &str = "org.apache.hadoop.security.AuthenticationFilterInitializer";
pub const KILLED: &str = r#"{"state":"KILLED"}"#;

pub struct Site {
    pub dir: TempDir,
    pub conf: PathBuf,
    pub ports: ManagerPorts,
    pub keys: Option<Keystores>,
    /// The environment of the server, and of a visitor with no ticket.
    pub env: Environment,
    settings: Vec<Property>,
}

#[derive(Debug)]
pub struct Reply {
    /// It is 0 if there was no reply.
    pub status: u16,
    pub body: String,
    headers: Value,
}

impl Reply {
    pub fn header(&self, name: &str) -> &str {
        self.headers[name][0].as_str().unwrap_or_default()
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("{self:?}"))
    }

    /// The `Cookie` header that gives back what this reply has set.
    pub fn cookie(&self) -> String {
        format!("Cookie: {}", self.header("set-cookie").split(';').next().unwrap())
    }

    #[track_caller]
    pub fn assert(&self, status: u16, words: &str) {
        assert!(self.status == status && self.body.contains(words), "{status} {words}: {self:?}");
    }
}

pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    wait_for(what, Duration::from_secs(300), || Ok(probe())).unwrap()
}

/// Runs a command that must fail, and returns its standard error.
pub fn failure(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    String::from_utf8_lossy(&output.stderr).into_owned()
}

impl Site {
    /// The queues are `default` and `other`. Only `admin` is an administrator.
    pub fn new() -> Site {
        let (dir, ports) = (TempDir::new().unwrap(), ManagerPorts::reserve().unwrap());
        let conf = dir.path().join("conf");
        write_single_queue_conf(&conf, &ports, &[]).unwrap();
        let queues = [
            ("queues", "default,other"),
            ("default.capacity", "50"),
            ("other.capacity", "50"),
            ("acl_administer_queue", " "),
            ("acl_application_max_priority", " "),
        ];
        let queues = queues.map(|(key, set)| (format!("yarn.scheduler.capacity.root.{key}"), set));
        write_site(&conf.join("capacity-scheduler.xml"), &queues).unwrap();
        let settings = ports.properties();
        let mut site = Site { dir, conf, ports, keys: None, env: Vec::new(), settings };
        let groups = "alice=users;bob=users;admin=staff;oozie=services;yarn=hadoop;dr.who=;";
        site.set(&[
            ("yarn.acl.enable", "true"),
            ("yarn.admin.acl", "admin"),
            ("hadoop.user.group.static.mapping.overrides", groups),
        ]);
        site
    }

    /// Kerberos for RPC alone. `oozie` may act for `alice`.
    pub fn with_kerberos(mut self, kdc: &Kdc) -> Site {
        self.settings.extend([kdc.core_site("authentication"), kdc.yarn_site().unwrap()].concat());
        self.env = kdc.env();
        self.set(&[
            ("hadoop.proxyuser.oozie.users", "alice"),
            ("hadoop.proxyuser.oozie.hosts", "*"),
        ]);
        self
    }

    pub fn with_spnego(mut self, kdc: &Kdc) -> Site {
        let names = ["HTTP/localhost", "other/localhost"];
        let (keytab, secret) = (kdc.keytab_of("web.keytab", &names).unwrap(), self.path("secret"));
        // Sites fill this file from /dev/urandom, and Java reads it as text.
        fs::write(
            &secret,
            b"a\xed\xa0\x80b\xed\xbfc\xff\xe0\x80\xf0\x9f\x98d\xf4\x90\xc3\xa9\n\xe2\x82",
        )
        .unwrap();
        self.env = kdc.env();
        self.set(&[
            ("hadoop.http.filter.initializers", FILTER),
            ("hadoop.http.authentication.type", "kerberos"),
            ("hadoop.http.authentication.kerberos.principal", "HTTP/localhost@TEST.LOCAL"),
            ("hadoop.http.authentication.kerberos.keytab", keytab.to_str().unwrap()),
            ("hadoop.http.authentication.signature.secret.file", secret.to_str().unwrap()),
        ]);
        self
    }

    pub fn with_https(mut self) -> Site {
        let keys = Keystores::create(&self.path("keys")).unwrap();
        keys.write_conf(&self.conf).unwrap();
        self.keys = Some(keys);
        let address = self.address();
        self.set(&[
            ("yarn.http.policy", "HTTPS_ONLY"),
            ("yarn.resourcemanager.webapp.https.address", &address),
            ("yarn.resourcemanager.webapp.address", "127.0.0.1:0"),
        ]);
        self
    }

    /// The web address, under the name that its ticket and its certificate have.
    pub fn address(&self) -> String {
        format!("localhost:{}", self.ports.web.address().port())
    }

    pub fn url(&self, path: &str) -> String {
        let scheme = if self.keys.is_some() { "https" } else { "http" };
        format!("{scheme}://{}{path}", self.address())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn set(&mut self, keys: &[(&'static str, &str)]) {
        self.settings.retain(|(old, _)| keys.iter().all(|(key, _)| key != old));
        self.settings.extend(keys.iter().map(|&(key, value)| (key, value.to_owned())));
        let (core, yarn): (Vec<_>, Vec<_>) =
            self.settings.iter().cloned().partition(|(key, _)| key.starts_with("hadoop."));
        write_site(&self.conf.join("core-site.xml"), &core).unwrap();
        write_site(&self.conf.join("yarn-site.xml"), &yarn).unwrap();
    }

    pub fn heddle(&self, env: &Environment, args: &[&str]) -> Command {
        let mut command = Layout::of_this_build().unwrap().heddle().unwrap();
        command.current_dir(self.dir.path()).env("HADOOP_CONF_DIR", &self.conf);
        command.envs(env.iter().cloned()).args(args);
        command
    }

    pub fn serve_command(&self) -> Command {
        self.heddle(&self.env, &["serve", "--conf", "conf", "--data", "data"])
    }

    pub fn serve(&self) -> HeddleServer {
        HeddleServer::start_command(&mut self.serve_command(), &self.path("heddle.log")).unwrap()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("heddle.log")).unwrap()
    }

    /// `request` is a method, a path or a URL, and perhaps a JSON body, with a space between them. curl
    /// shows a ticket if `env` has one and the server asks for it.
    pub fn curl(&self, env: &Environment, request: &str, more: &[&str]) -> Reply {
        let mut words = request.splitn(3, ' ');
        let (method, path) = (words.next().unwrap(), words.next().unwrap());
        let mut curl = Command::new("curl");
        curl.args(["-q", "-s", "-4", "--noproxy", "*", "--max-time", "120", "-X", method]);
        curl.args(["-w", "%{stderr}%{http_code} %{header_json}", "-H", "Accept: application/json"]);
        let has_ticket = |(name, value): &(&str, OsString)| {
            *name == "KRB5CCNAME" && !value.to_string_lossy().ends_with("nobody.cc")
        };
        if env.iter().any(has_ticket) {
            curl.args(["--negotiate", "-u", ":"]);
        }
        if let Some(body) = words.next() {
            curl.args(["-H", "Content-Type: application/json", "-d", body]);
        }
        if let Some(keys) = &self.keys {
            curl.arg("--cacert").arg(&keys.pem);
        }
        let curl = curl.envs(env.iter().cloned()).args(more).arg(if path.starts_with('/') {
            self.url(path)
        } else {
            path.to_owned()
        });
        let output = curl.output().expect("curl is needed");
        let summary = String::from_utf8(output.stderr).unwrap();
        let (status, headers) = summary.split_once(' ').unwrap();
        Reply {
            status: status.parse().unwrap(),
            headers: serde_json::from_str(headers).unwrap_or_default(),
            body: String::from_utf8_lossy(&output.stdout).into_owned(),
        }
    }

    /// A request with no ticket, and with these headers.
    pub fn with_headers(&self, request: &str, headers: &[&str]) -> Reply {
        let more: Vec<_> = headers.iter().flat_map(|header| ["-H", header]).collect();
        self.curl(&self.env, request, &more)
    }

    pub fn new_app_id(&self, env: &Environment) -> String {
        let new = self.curl(env, "POST /ws/v1/cluster/apps/new-application", &[]).json();
        new["application-id"].as_str().unwrap().to_owned()
    }

    /// Submits an unmanaged application, and waits until it is accepted.
    pub fn submit(&self, env: &Environment) -> String {
        let app = self.new_app_id(env);
        self.curl(env, &format!("POST /ws/v1/cluster/apps {}", submission(&app)), &[])
            .assert(202, "");
        let state = || self.curl(env, &format!("GET /ws/v1/cluster/apps/{app}/state"), &[]);
        eventually("its acceptance", || state().body.contains("ACCEPTED").then_some(()));
        app
    }

    /// The text of a new delegation token.
    pub fn token(&self, env: &Environment, renewer: &str) -> String {
        let request = format!(r#"POST /ws/v1/cluster/delegation-token {{"renewer":"{renewer}"}}"#);
        self.curl(env, &request, &[]).json()["token"].as_str().unwrap().to_owned()
    }
}

pub fn submission(app: &str) -> Value {
    json!({
        "application-id": app,
        "application-name": "sample",
        "queue": "default",
        "unmanaged-AM": true,
        "am-container-spec": { "commands": { "command": "true" } },
        "resource": { "memory": 1024, "vCores": 1 },
    })
}
