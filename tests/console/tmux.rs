//! `opgate top` in a tmux server of its own.

use std::time::{Duration, Instant};

use crate::world::{PATIENCE, World};

/// It runs the console, and then says how that left the terminal.
const SCRIPT: &str = r#"
echo earlier output
modes=$(stty -g)
sh -c 'echo $$ > pid; exec "$OPGATE" top "$@"' top "$@"
status=$?
[ "$modes" = "$(stty -g)" ] && echo "status $status, same modes"
read line
"#;

pub struct Tmux<'w> {
    world: &'w World,
}

impl<'w> Tmux<'w> {
    /// At 80 by 24.
    pub fn top(world: &'w World, args: &[&str]) -> Self {
        world.write("script", SCRIPT);
        let tmux = Self { world };
        tmux.run(&[&["new-session", "-d", "-x", "80", "-y", "24", "sh", "script"], args].concat());
        tmux
    }

    pub fn run(&self, args: &[&str]) -> String {
        let mut tmux = self.world.command("tmux");
        tmux.env("LANG", "C.UTF-8").env("USER", "ana");
        tmux.args(["-u", "-f", "/dev/null", "-S", &self.world.path("tmux")]);
        let output = tmux.args(args).output().unwrap();
        assert!(output.status.success(), "{args:?}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Presses keys that are named as tmux names them, all at once.
    pub fn press(&self, keys: &str) -> &Self {
        self.run(&Vec::from_iter(["send-keys"].into_iter().chain(keys.split(' '))));
        self
    }

    pub fn write(&self, text: &str) -> &Self {
        self.run(&["send-keys", "-l", "--", text]);
        self
    }

    pub fn screen(&self) -> String {
        self.run(&["capture-pane", "-p"])
    }

    /// One of tmux's facts about the terminal.
    pub fn fact(&self, name: &str) -> String {
        self.run(&["display-message", "-p", &format!("#{{{name}}}")]).trim().to_owned()
    }

    #[track_caller]
    pub fn sees(&self, text: &str) -> &Self {
        self.waits(text, true)
    }

    #[track_caller]
    pub fn loses(&self, text: &str) -> &Self {
        self.waits(text, false)
    }

    /// Runs of spaces on the screen count as one.
    #[track_caller]
    fn waits(&self, text: &str, wanted: bool) -> &Self {
        let start = Instant::now();
        loop {
            let screen = self.screen();
            let words: Vec<&str> = screen.split(' ').filter(|word| !word.is_empty()).collect();
            if words.join(" ").contains(text) == wanted {
                return self;
            }
            assert!(start.elapsed() < PATIENCE, "{text:?} is never {wanted} of\n{screen}");
            std::thread::sleep(Duration::from_millis(30));
        }
    }
}

impl Drop for Tmux<'_> {
    fn drop(&mut self) {
        let socket = self.world.path("tmux");
        let _ = self.world.command("tmux").args(["-S", &socket, "kill-server"]).output();
    }
}
