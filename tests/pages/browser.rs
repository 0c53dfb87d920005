//! A headless Chromium with no network, driven through its DevTools pipe.

use std::io::{BufRead as _, BufReader, Write as _};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

/// In its own user namespace the browser is root, and as root it starts only without its sandbox.
const START: &str = r#"
    browser=$(command -v chromium-headless-shell || command -v chromium)
    exec timeout 10m unshare --map-root-user --net "$browser" --headless --no-sandbox --no-zygote \
        --disable-gpu --disable-background-networking --disable-component-update --no-first-run \
        --remote-debugging-pipe --user-data-dir="$HOME" 3<&0 4>&1 < /dev/null > /dev/null 2> "$HOME/log""#;

pub(crate) const DESKTOP: (u32, u32) = (1200, 800);
pub(crate) const PHONE: (u32, u32) = (390, 844);

/// One page. Dropping it fails the test if the page logged anything or asked for anything.
pub(crate) struct Browser {
    child: Child,
    replies: BufReader<ChildStdout>,
    home: TempDir,
    url: String,
    session: Option<String>,
    calls: u64,
    loaded: bool,
    pub(crate) complaints: Vec<Value>,
}

impl Browser {
    pub(crate) fn open(page: &Path) -> Self {
        let home = TempDir::new().unwrap();
        let mut child = Command::new("sh")
            .args(["-ec", START])
            .envs([("HOME", home.path()), ("TMPDIR", home.path())])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut this = Self {
            replies: BufReader::new(child.stdout.take().unwrap()),
            child,
            home,
            url: String::new(),
            session: None,
            calls: 0,
            loaded: false,
            complaints: Vec::new(),
        };
        let tab = this.call("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": tab["targetId"], "flatten": true});
        let session = this.call("Target.attachToTarget", attach);
        this.session = session["sessionId"].as_str().map(String::from);
        for domain in ["Page", "Runtime", "Log", "Network"] {
            this.call(&format!("{domain}.enable"), json!({}));
        }
        this.resize(DESKTOP).load(page);
        this
    }

    pub(crate) fn load(&mut self, page: &Path) -> &mut Self {
        self.call("Page.navigate", json!({"url": "about:blank"}));
        self.eval("0");
        (self.url, self.loaded) = (format!("file://{}", page.display()), false);
        self.call("Page.navigate", json!({"url": self.url}));
        self.await_load()
    }

    fn await_load(&mut self) -> &mut Self {
        let start = Instant::now();
        while !self.loaded || self.eval("document.readyState") != "complete" {
            assert!(start.elapsed().as_secs() < 120, "the page did not load");
            std::thread::sleep(Duration::from_millis(10));
            self.call("Page.getFrameTree", json!({}));
        }
        self
    }

    pub(crate) fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({"id": self.calls, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = json!(session);
        }
        // If the browser is gone, reading says why.
        let _ = write!(self.child.stdin.as_ref().unwrap(), "{request}\0");
        loop {
            let mut message = self.receive();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{request}: {message}");
                return message["result"].take();
            }
            let asked = message["params"]["request"]["url"].as_str();
            match message["method"].as_str().unwrap_or_default() {
                "Page.frameNavigated" => {
                    self.loaded = message["params"]["frame"]["url"] == self.url
                }
                "Network.requestWillBeSent"
                    if [Some(&*self.url), Some("data:,")].contains(&asked) => {}
                "Network.requestWillBeSent"
                | "Runtime.exceptionThrown"
                | "Runtime.consoleAPICalled"
                | "Log.entryAdded" => self.complaints.push(message),
                _ => {}
            }
        }
    }

    fn receive(&mut self) -> Value {
        let mut message = Vec::new();
        self.replies.read_until(0, &mut message).unwrap();
        if message.pop() != Some(0) {
            let log = std::fs::read_to_string(self.home.path().join("log"));
            panic!("Chromium, which `cargo xtask test` installs, is missing or ended: {log:?}");
        }
        serde_json::from_slice(&message).unwrap()
    }

    #[track_caller]
    pub(crate) fn eval(&mut self, script: &str) -> Value {
        let params = json!({"expression": script, "returnByValue": true, "awaitPromise": true});
        let mut reply = self.call("Runtime.evaluate", params);
        assert!(reply["exceptionDetails"].is_null(), "{script}: {reply}");
        reply["result"]["value"].take()
    }

    /// Lets the page answer what was just done to it.
    fn settle(&mut self) -> &mut Self {
        self.eval("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))");
        self
    }

    /// What a reader sees of each element that `selector` finds, with white space made single.
    pub(crate) fn texts(&mut self, selector: &str) -> Vec<String> {
        let texts = self.eval(&format!(
            "[...document.querySelectorAll({})].filter((it) => it.checkVisibility())
                .map((it) => it.innerText.replace(/\\s+/g, ' ').trim())",
            json!(selector)
        ));
        serde_json::from_value(texts).unwrap()
    }

    #[track_caller]
    pub(crate) fn shows(&mut self, selector: &str, words: &str) -> &mut Self {
        let texts = self.texts(selector);
        let found = texts.iter().any(|text| text.contains(words));
        assert!(found, "no {words:?} in {selector}: {texts:#?}");
        self
    }

    #[track_caller]
    pub(crate) fn lacks(&mut self, selector: &str, words: &str) -> &mut Self {
        let texts = self.texts(selector);
        let found = texts.iter().any(|text| text.contains(words));
        assert!(!found, "{words:?} is in {selector}: {texts:#?}");
        self
    }

    /// Clicks, with the mouse, the first element that `selector` finds and that shows `words`.
    #[track_caller]
    pub(crate) fn click(&mut self, selector: &str, words: &str) -> &mut Self {
        let place = self.eval(&format!(
            "{{ const found = [...document.querySelectorAll({})]
                .find((it) => it.checkVisibility() && it.innerText.includes({}));
            found.scrollIntoView({{ block: 'center', inline: 'center' }});
            const box = found.getClientRects()[0];
            [box.x + Math.min(8, box.width / 2), box.y + box.height / 2] }}",
            json!(selector),
            json!(words)
        ));
        for step in ["mousePressed", "mouseReleased"] {
            let event = json!({"type": step, "x": place[0], "y": place[1], "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
        self.settle()
    }

    pub(crate) fn view(&mut self, title: &str) -> &mut Self {
        self.click("nav a", title)
    }

    /// Presses a key for each character; `\t` is Tab and `\r` is Enter.
    pub(crate) fn press(&mut self, keys: &str) -> &mut Self {
        for character in keys.chars() {
            let (key, code) = match character {
                '\t' => ("Tab".into(), 9),
                '\r' => ("Enter".into(), 13),
                _ => (character.to_string(), 0),
            };
            for step in ["keyDown", "keyUp"] {
                let event = json!({"type": step, "key": key, "text": character, "windowsVirtualKeyCode": code});
                self.call("Input.dispatchKeyEvent", event);
            }
        }
        self.settle()
    }

    pub(crate) fn back(&mut self) -> &mut Self {
        self.eval("new Promise((done) => { addEventListener('hashchange', done, { once: true }); history.back() }).then(() => 0)");
        self.settle()
    }

    pub(crate) fn reload(&mut self) -> &mut Self {
        self.settle().loaded = false;
        self.call("Page.reload", json!({}));
        self.await_load().settle()
    }

    /// Types `words` into the view's search, in place of what was there.
    pub(crate) fn search(&mut self, words: &str) -> &mut Self {
        self.press("/").eval("document.activeElement.select()");
        self.call("Input.insertText", json!({"text": words}));
        self.eval("document.activeElement.blur()");
        self.settle()
    }

    /// As `shows`, and all of the element is on the screen before any scrolling.
    #[track_caller]
    pub(crate) fn shows_at_once(&mut self, selector: &str, words: &str) -> &mut Self {
        let room = self.shows(selector, words).eval(&format!(
            "innerHeight - scrollY - [...document.querySelectorAll({})]
                .find((it) => it.innerText.replace(/\\s+/g, ' ').includes({}))
                .getBoundingClientRect().bottom",
            json!(selector),
            json!(words)
        ));
        assert!(room.as_f64() >= Some(0.0), "{words:?} has {room} px");
        self
    }

    /// On a phone, no view has anything off to the side, even in a box that scrolls.
    #[track_caller]
    pub(crate) fn fits_a_phone(&mut self) -> &mut Self {
        let outside = "[...document.querySelectorAll('body *')]
            .filter((it) => it.checkVisibility() && it.getBoundingClientRect().right > innerWidth + 1)
            .map((it) => it.innerText).slice(0, 3)";
        self.resize(PHONE).tour(|page, title| {
            assert_eq!(page.eval(outside), json!([]), "{title}");
        })
    }

    pub(crate) fn resize(&mut self, (width, height): (u32, u32)) -> &mut Self {
        let screen =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", screen);
        self
    }

    /// Opens all that is folded in this view, at any depth.
    pub(crate) fn unfold(&mut self) -> &mut Self {
        let open = "[...document.querySelectorAll('details:not([open])')].map((it) => it.open = true).length";
        while self.settle().eval(open) != 0 {}
        self
    }

    /// Unfolds each view in turn, and lets `check` look at it.
    pub(crate) fn tour(&mut self, mut check: impl FnMut(&mut Self, &str)) -> &mut Self {
        for title in self.texts("nav a") {
            let title = title.trim_end_matches(|it: char| it.is_ascii_digit() || it == ',');
            check(
                self.view(title).shows("nav [aria-current]", title).unfold(),
                title,
            );
        }
        self
    }

    /// Prints the page, and gives the text that was on it, with white space made single.
    pub(crate) fn print(&mut self) -> String {
        self.call("Emulation.setEmulatedMedia", json!({"media": "print"}));
        self.eval(
            "addEventListener('beforeprint', () => window.printed = document.body.innerText)",
        );
        let pdf = self.call("Page.printToPDF", json!({}));
        assert!(
            pdf["data"].as_str().unwrap().starts_with("JVBERi"),
            "no PDF"
        );
        self.call("Emulation.setEmulatedMedia", json!({"media": ""}));
        let text = self.settle().eval("window.printed.replace(/\\s+/g, ' ')");
        text.as_str().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn prints(&mut self, all: &[&str]) -> &mut Self {
        let paper = self.print();
        for words in all {
            assert!(paper.contains(words), "no {words:?} in {paper}");
        }
        self
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let passing = !std::thread::panicking();
        if passing {
            self.eval("0");
        }
        // Chromium ends when its pipe closes.
        drop(self.child.stdin.take());
        let _ = std::io::copy(&mut self.replies, &mut std::io::sink());
        let _ = self.child.wait();
        assert!(
            !passing || self.complaints.is_empty(),
            "{:#?}",
            self.complaints
        );
    }
}
