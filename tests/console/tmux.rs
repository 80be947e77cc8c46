//! The fixture that runs `opgate top` in a tmux server of its own, so that a test can press keys
//! and read the screen. Its methods return the fixture, so that steps can be chained.

use std::time::{Duration, Instant};

use crate::world::{TIMEOUT, TestDir};

/// Runs the console, with its process id in the file `pid`. Afterwards the script prints the exit
/// status, provided that the terminal's modes are as they were, and keeps the window open.
const SCRIPT: &str = r#"
echo earlier output
modes=$(stty -g)
sh -c 'echo $$ > pid; exec "$OPGATE" top "$@"' top "$@"
status=$?
[ "$modes" = "$(stty -g)" ] && echo "status $status, same modes"
read line
"#;

/// A tmux server with one window. Dropping the value ends the server.
pub struct Tmux<'a> {
    dir: &'a TestDir,
}

impl<'a> Tmux<'a> {
    /// Starts `opgate top` with `args`, in a window of 80 columns and 24 rows.
    pub fn start_top(dir: &'a TestDir, args: &[&str]) -> Self {
        dir.write("script", SCRIPT);
        let tmux = Self { dir };
        tmux.run(&[&["new-session", "-d", "-x", "80", "-y", "24", "sh", "script"], args].concat());
        tmux
    }

    /// Runs a tmux command on this server, and returns its output.
    pub fn run(&self, args: &[&str]) -> String {
        let mut tmux = self.dir.command("tmux");
        tmux.env("LANG", "C.UTF-8").env("USER", "ana");
        tmux.args(["-u", "-f", "/dev/null", "-S", &self.dir.path("tmux")]);

        let output = tmux.args(args).output().unwrap();
        assert!(output.status.success(), "{args:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Presses keys in one burst. `keys` holds tmux's names for them, separated by spaces.
    pub fn press(&self, keys: &str) -> &Self {
        self.run(&Vec::from_iter(["send-keys"].into_iter().chain(keys.split(' '))));
        self
    }

    /// Types text literally.
    pub fn type_text(&self, text: &str) -> &Self {
        self.run(&["send-keys", "-l", "--", text]);
        self
    }

    /// Returns the text that the window shows.
    pub fn screen(&self) -> String {
        self.run(&["capture-pane", "-p"])
    }

    /// Returns one of tmux's format variables, such as `cursor_flag`.
    pub fn variable(&self, name: &str) -> String {
        self.run(&["display-message", "-p", &format!("#{{{name}}}")]).trim().to_owned()
    }

    /// Waits until the screen shows `text`.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> &Self {
        self.wait_for_presence(text, true)
    }

    /// Waits until the screen does not show `text`.
    #[track_caller]
    pub fn wait_for_no(&self, text: &str) -> &Self {
        self.wait_for_presence(text, false)
    }

    /// Waits until the presence of `text` is as `wanted`. A run of spaces on the screen counts as
    /// one, so that tests don't depend on the widths of columns.
    #[track_caller]
    fn wait_for_presence(&self, text: &str, wanted: bool) -> &Self {
        let start = Instant::now();
        loop {
            let screen = self.screen();
            let words: Vec<&str> = screen.split(' ').filter(|word| !word.is_empty()).collect();
            if words.join(" ").contains(text) == wanted {
                return self;
            }

            assert!(start.elapsed() < TIMEOUT, "{text:?} is never {wanted} of\n{screen}");
            std::thread::sleep(Duration::from_millis(30));
        }
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        let socket = self.dir.path("tmux");
        let _ = self.dir.command("tmux").args(["-S", &socket, "kill-server"]).output();
    }
}
