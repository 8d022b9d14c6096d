//! A secure HDFS, a KMS and a timeline server, which are what issues applications' tokens.

use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use anyhow::Result;

use crate::{Daemon, Kdc, Keystores, Port, Property, Tools, Web, write_site};

/// One JVM with all three, on loopback.
#[derive(Debug)]
pub struct TokenServers {
    daemon: Daemon,
    rpc: Port,
    http: Port,
    https: Port,
    kms: Port,
    timeline: Port,
    /// Nothing listens here. It is the name service's first NameNode, so every caller fails over.
    down: Port,
}

fn on_localhost(port: &Port) -> String {
    format!("localhost:{}", port.address().port())
}

impl TokenServers {
    /// The name service by which clients know the NameNode.
    pub const NAME_SERVICE: &str = "prod";

    /// Returns before they serve. `core` is their `core-site.xml`, and `more` is added to
    /// `hdfs-site.xml`.
    pub fn spawn(
        dir: &Path,
        kdc: &Kdc,
        keystores: &Keystores,
        core: &[Property],
        more: &[Property],
    ) -> Result<TokenServers> {
        let reserve = Port::reserve;
        let (rpc, http, https) = (reserve()?, reserve()?, reserve()?);
        let (kms, timeline, down) = (reserve()?, reserve()?, reserve()?);
        // Its web servers insist on folders that only Hadoop's tarball fills.
        for name in ["hdfs", "datanode", "static"] {
            fs::create_dir_all(dir.join("webapps").join(name))?;
        }
        keystores.write_conf(dir)?;
        // A JVM has one login, so all the servers have the NameNode's principal.
        let keytab = kdc.keytab_of("servers.keytab", &["nn/localhost", "HTTP/localhost"])?;
        let [own, web] = ["nn", "HTTP"].map(|name| format!("{name}/localhost@{}", Kdc::REALM));
        let (keytab, home) = (keytab.display().to_string(), dir.display().to_string());
        let write = |file: &str, own: &[(&'static str, &str)], more: &[Property]| {
            let more = more.iter().map(|(key, value)| (*key, value.as_str()));
            write_site(&dir.join(file), &Vec::from_iter(own.iter().copied().chain(more)))
        };
        let any = "127.0.0.1:0";
        let core_site = [
            ("fs.defaultFS", &*format!("hdfs://{}", on_localhost(&rpc))),
            ("hadoop.tmp.dir", &home),
            ("hadoop.http.authentication.type", "kerberos"),
            ("hadoop.http.authentication.kerberos.principal", &web),
            ("hadoop.http.authentication.kerberos.keytab", &keytab),
            ("hadoop.proxyuser.yarn.users", "alice"),
            ("hadoop.proxyuser.yarn.hosts", "*"),
        ];
        write("core-site.xml", &core_site, core)?;
        let hdfs_site = [
            ("dfs.namenode.http-address", &*on_localhost(&http)),
            ("dfs.namenode.https-address", &on_localhost(&https)),
            ("dfs.http.policy", "HTTP_AND_HTTPS"),
            ("ignore.secure.ports.for.testing", "true"),
            ("dfs.datanode.address", any),
            ("dfs.datanode.http.address", any),
            ("dfs.datanode.https.address", any),
            ("dfs.datanode.ipc.address", any),
            ("dfs.datanode.hostname", "localhost"),
            ("dfs.block.access.token.enable", "true"),
            ("dfs.permissions.enabled", "false"),
            ("dfs.namenode.kerberos.principal", &own),
            ("dfs.namenode.keytab.file", &keytab),
            ("dfs.datanode.kerberos.principal", &own),
            ("dfs.datanode.keytab.file", &keytab),
            ("dfs.web.authentication.kerberos.principal", &web),
            ("dfs.web.authentication.kerberos.keytab", &keytab),
        ];
        write("hdfs-site.xml", &hdfs_site, more)?;
        let kms_site = [
            ("hadoop.kms.http.host", "127.0.0.1"),
            ("hadoop.kms.http.port", &kms.address().port().to_string()),
            ("hadoop.kms.key.provider.uri", &format!("jceks://file{home}/kms.jceks")),
            ("hadoop.kms.authentication.type", "kerberos"),
            ("hadoop.kms.authentication.kerberos.principal", &web),
            ("hadoop.kms.authentication.kerberos.keytab", &keytab),
            ("hadoop.kms.authentication.kerberos.name.rules", "${hadoop.security.auth_to_local}"),
            ("hadoop.kms.proxyuser.yarn.users", "alice"),
            ("hadoop.kms.proxyuser.yarn.hosts", "*"),
        ];
        write("kms-site.xml", &kms_site, &[])?;
        write("kms-acls.xml", &[], &[])?;
        let yarn_site = [
            ("yarn.timeline-service.enabled", "true"),
            ("yarn.timeline-service.hostname", "localhost"),
            ("yarn.timeline-service.address", "localhost:0"),
            ("yarn.timeline-service.webapp.address", &on_localhost(&timeline)),
            ("yarn.timeline-service.principal", &own),
            ("yarn.timeline-service.keytab", &keytab),
            (
                "yarn.timeline-service.store-class",
                "org.apache.hadoop.yarn.server.timeline.MemoryTimelineStore",
            ),
            ("yarn.timeline-service.http-authentication.type", "kerberos"),
            ("yarn.timeline-service.http-authentication.kerberos.principal", &web),
            ("yarn.timeline-service.http-authentication.kerberos.keytab", &keytab),
        ];
        write("yarn-site.xml", &yarn_site, &[])?;

        let tools = Tools::find()?;
        let mut java = tools.program("RunTokenServers", dir)?;
        let mut options = kdc.java_flags();
        options.extend([format!("-Dkms.config.dir={home}"), format!("-Djava.io.tmpdir={home}")]);
        java.envs(kdc.env()).env("JAVA_TOOL_OPTIONS", options.join(" "));
        java.env("CLASSPATH", tools.kms_class_path(Some(dir))?);
        let daemon = Daemon::spawn("the token servers", &mut java, &dir.join("server.log"))?;
        Ok(TokenServers { daemon, rpc, http, https, kms, timeline, down })
    }

    pub fn await_start(&mut self) -> Result<()> {
        let log = self.daemon.log().to_owned();
        self.daemon.wait_until("their ready line", || {
            fs::read_to_string(&log).ok()?.contains("The servers are ready").then_some(())
        })
    }

    /// The `hdfs-site.xml` of clients, for a name service with this name.
    pub fn name_service(&self, name: &str) -> Vec<(String, String)> {
        let provider = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider";
        let mut site = vec![
            ("dfs.nameservices".to_owned(), name.to_owned()),
            (format!("dfs.ha.namenodes.{name}"), "down,up".to_owned()),
            (format!("dfs.client.failover.proxy.provider.{name}"), provider.to_owned()),
            ("dfs.namenode.kerberos.principal".to_owned(), format!("nn/_HOST@{}", Kdc::REALM)),
            ("dfs.replication".to_owned(), "1".to_owned()),
        ];
        for (kind, port) in [("rpc", &self.rpc), ("http", &self.http), ("https", &self.https)] {
            let key = format!("dfs.namenode.{kind}-address.{name}");
            site.push((format!("{key}.down"), on_localhost(&self.down)));
            site.push((format!("{key}.up"), on_localhost(port)));
        }
        site
    }

    pub fn web_hdfs(&self) -> Web {
        Web(self.http.address())
    }

    pub fn kms_uri(&self) -> String {
        format!("kms://http@{}/kms", on_localhost(&self.kms))
    }

    pub fn timeline(&self) -> SocketAddr {
        self.timeline.address()
    }
}
