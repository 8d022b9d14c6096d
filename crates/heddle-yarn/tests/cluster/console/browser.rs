//! Headless Chromium, which can reach nothing but loopback.

use std::net::TcpStream;
use std::process::Command;

use fantoccini::actions::{InputSource, MouseActions, PointerAction};
use fantoccini::elements::Element;
use fantoccini::{Client, ClientBuilder, Locator};
use heddle_interop::{Daemon, Port};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::harness::*;

pub struct Browser {
    runtime: Runtime,
    client: Client,
    origin: String,
    _driver: (Daemon, Port),
}

impl Browser {
    pub fn start(cluster: &Cluster) -> Browser {
        let (port, scratch) = (Port::reserve().unwrap(), cluster.dir.path());
        let mut command = Command::new("chromedriver");
        command.arg(format!("--port={}", port.address().port())).env("HOME", scratch);
        let mut driver =
            Daemon::spawn("chromedriver", &mut command, &scratch.join("chromedriver.log"))
                .expect("Chromium is needed (on Debian: apt-get install chromium chromium-driver)");
        driver.wait_until("its port", || TcpStream::connect(port.address()).ok()).unwrap();
        let mut args = vec![
            "--headless",
            "--window-size=1400,1000",
            "--disable-dev-shm-usage",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        // Chromium does not start as root with its sandbox.
        args.extend(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
        let options = [("goog:chromeOptions".to_owned(), json!({ "args": args }))];
        let runtime = Runtime::new().unwrap();
        let client = runtime.block_on(async {
            let mut builder = ClientBuilder::new(HttpConnector::new());
            builder
                .capabilities(options.into_iter().collect())
                .connect(&format!("http://{}", port.address()))
                .await
        });
        let origin = format!("http://{}", cluster.ports.web.address());
        Browser { runtime, client: client.unwrap(), origin, _driver: (driver, port) }
    }

    pub fn open(&self, path: &str) {
        self.runtime.block_on(self.client.goto(&format!("{}{path}", self.origin))).unwrap();
    }

    pub fn run(&self, script: &str) -> Value {
        self.runtime.block_on(self.client.execute(script, Vec::new())).unwrap()
    }

    pub fn text(&self) -> String {
        let text = self
            .runtime
            .block_on(self.client.execute("return document.body.innerText", Vec::new()));
        text.ok().and_then(|text| text.as_str().map(str::to_owned)).unwrap_or_default()
    }

    /// It does not load the page again.
    #[track_caller]
    pub fn await_text(&self, words: &str) {
        let found = heddle_interop::wait_for(words, std::time::Duration::from_secs(60), || {
            Ok(self.text().contains(words).then_some(()))
        });
        assert!(found.is_ok(), "no {words:?} in {}", self.text());
    }

    fn find(&self, locator: Locator) -> Element {
        let found = self.runtime.block_on(self.client.wait().for_element(locator));
        found.unwrap_or_else(|error| panic!("{locator:?}: {error} in {}", self.text()))
    }

    pub fn click(&self, selector: &str) {
        self.runtime.block_on(self.find(Locator::Css(selector)).click()).unwrap();
    }

    /// The first button or link of the content that says `text`.
    pub fn press(&self, text: &str) {
        let path = format!("//main//*[self::button or self::a][normalize-space()='{text}']");
        self.runtime.block_on(self.find(Locator::XPath(&path)).click()).unwrap();
    }

    pub fn fill(&self, selector: &str, text: &str) {
        let field = self.find(Locator::Css(selector));
        self.runtime.block_on(field.clear()).unwrap();
        self.runtime.block_on(field.send_keys(text)).unwrap();
    }

    /// Sends keys to whatever has the focus.
    pub fn keys(&self, keys: &str) {
        self.runtime
            .block_on(async { self.client.active_element().await?.send_keys(keys).await })
            .unwrap();
    }

    pub fn point_at(&self, selector: &str) {
        let element = self.find(Locator::Css(selector));
        let step = PointerAction::MoveToElement { element, duration: None, x: 0.0, y: 0.0 };
        let steps = MouseActions::new("mouse".to_owned()).then(step);
        self.runtime.block_on(self.client.perform_actions(steps)).unwrap();
    }

    pub fn go_back(&self) {
        self.runtime.block_on(self.client.back()).unwrap();
    }

    pub fn resize(&self, width: u32) {
        self.runtime.block_on(self.client.set_window_size(width, 900)).unwrap();
    }

    /// Says no to the page's question, and returns that.
    pub fn decline(&self) -> String {
        let question = self.runtime.block_on(self.client.get_alert_text()).unwrap();
        self.runtime.block_on(self.client.dismiss_alert()).unwrap();
        question
    }

    pub fn agree(&self) {
        self.runtime.block_on(self.client.accept_alert()).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.runtime.block_on(self.client.clone().close()).ok();
    }
}
