//! Other processes on a store. Each is this test binary again, given a job to do.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;

use crate::world::*;

#[expect(dead_code, reason = "only the example's `run` is called here")]
#[path = "../../examples/agent_loop.rs"]
mod agent_loop;

const JOB: &str = "OPGATE_TEST_JOB";

/// A child, and the file that it prints to. It is killed when dropped.
pub struct Process {
    child: Child,
    output: PathBuf,
}

impl Process {
    /// `setup` is shell that runs first, in the same process.
    pub fn start(site: &Site, job: &str, name: &str, setup: &str) -> Self {
        let output = tempfile::NamedTempFile::new_in(&site.folder).unwrap().keep().unwrap().1;
        let child = Command::new("sh")
            .args(["-c", &format!("{setup}\nexec \"$@\""), "sh"])
            .arg(std::env::current_exe().unwrap())
            .args(["--exact", "process::a_child_does_its_job", "--nocapture", "--quiet"])
            .env(JOB, json!([job, site.location, name]).to_string())
            .stdout(File::create(&output).unwrap())
            .spawn()
            .unwrap();
        Self { child, output }
    }

    /// The whole lines that it has printed.
    pub fn lines(&self) -> Vec<String> {
        let text = fs::read_to_string(&self.output).unwrap();
        text.split_inclusive('\n')
            .filter_map(|line| line.strip_suffix('\n'))
            .map(str::to_owned)
            .collect()
    }

    /// The place of the first line from `start` on that holds `text`, once there is one.
    #[track_caller]
    pub fn prints(&self, start: usize, text: &str) -> usize {
        start + eventually(|| self.lines().iter().skip(start).position(|line| line.contains(text)))
    }

    pub fn exits_well(&mut self) -> bool {
        eventually(|| self.child.try_wait().unwrap()).success()
    }

    /// Sends it SIGKILL, and says whether it was still running.
    pub fn kill(&mut self) -> bool {
        let _ = self.child.kill();
        self.child.wait().is_ok_and(|status| status.code().is_none())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// In a child, this is where the job starts.
#[test]
fn a_child_does_its_job() {
    let Ok(job) = std::env::var(JOB) else {
        let (world, _) = World::with_session();
        world.accept("s", "drain", json!({}));
        assert!(Process::start(&world.site, "loop", "s", "").exits_well());
        return assert_eq!(world.state("s"), "stopped");
    };
    let [job, store, name]: [String; 3] = serde_json::from_str(&job).unwrap();
    match job.as_str() {
        "loop" => agent_loop::run(&store, &name, Duration::from_millis(15)).unwrap(),
        "slow loop" => agent_loop::run(&store, &name, Duration::from_secs(3600)).unwrap(),
        "race" => crate::crashes::race(&store, name.parse().unwrap()),
        _ => crate::sqlite::fill(&store),
    }
}
