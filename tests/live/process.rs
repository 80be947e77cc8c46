//! Child processes that work on a test's store.
//!
//! A child is this same test binary, started so that it runs only [`a_child_does_its_job`]. An
//! environment variable tells that test which *job* to do.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;

use crate::fixture::*;

#[expect(dead_code, reason = "only the example's `run` is called here")]
#[path = "../../examples/agent_loop.rs"]
mod agent_loop;

/// The environment variable that holds a child's job, store and argument, as a JSON array.
const JOB_VARIABLE: &str = "OPGATE_TEST_JOB";

/// A child process that does a job and prints to a file. The process is killed when this is
/// dropped.
pub struct JobProcess {
    child: Child,
    output_path: PathBuf,
}

impl JobProcess {
    /// Starts one of the jobs that [`a_child_does_its_job`] lists.
    ///
    /// `argument` is a loop's session id, or a racer's seed. `setup` is shell code that runs
    /// before the job in the same process, and so can set its limits.
    pub fn start(store: &TempStore, job: &str, argument: &str, setup: &str) -> Self {
        let output_file = tempfile::NamedTempFile::new_in(&store.folder).unwrap();
        let (_, output_path) = output_file.keep().unwrap();

        let child = Command::new("sh")
            .args(["-c", &format!("{setup}\nexec \"$@\""), "sh"])
            .arg(std::env::current_exe().unwrap())
            .args(["--exact", "process::a_child_does_its_job", "--nocapture", "--quiet"])
            .env(JOB_VARIABLE, json!([job, store.location, argument]).to_string())
            .stdout(File::create(&output_path).unwrap())
            .spawn()
            .unwrap();
        Self { child, output_path }
    }

    /// Returns the lines that the process has printed so far, without one that is half written.
    pub fn lines(&self) -> Vec<String> {
        let text = fs::read_to_string(&self.output_path).unwrap();
        text.split_inclusive('\n')
            .filter_map(|line| line.strip_suffix('\n'))
            .map(str::to_owned)
            .collect()
    }

    /// Waits for a line that contains `text`, at the index `start` or later, and returns its index.
    #[track_caller]
    pub fn wait_for_line(&self, start: usize, text: &str) -> usize {
        start + wait_for(|| self.lines().iter().skip(start).position(|line| line.contains(text)))
    }

    /// Waits for the process to exit, and returns whether it succeeded.
    pub fn exits_successfully(&mut self) -> bool {
        wait_for(|| self.child.try_wait().unwrap()).success()
    }

    /// Sends SIGKILL, and returns whether the process was still running.
    pub fn kill(&mut self) -> bool {
        let _ = self.child.kill();
        // A process that a signal ended has no exit code.
        self.child.wait().is_ok_and(|status| status.code().is_none())
    }
}

impl Drop for JobProcess {
    fn drop(&mut self) {
        self.kill();
    }
}

/// In a child process, this is the job's entry point. In an ordinary run there is no job, and the
/// test checks that a child can be started.
#[test]
fn a_child_does_its_job() {
    let Ok(job_json) = std::env::var(JOB_VARIABLE) else {
        let (fixture, _) = Fixture::with_session();
        fixture.send_ok("s", "drain", json!({}));

        assert!(JobProcess::start(&fixture.store, "loop", "s", "").exits_successfully());
        assert_eq!(fixture.state("s"), "stopped");
        return;
    };

    let [job, location, argument]: [String; 3] = serde_json::from_str(&job_json).unwrap();
    match job.as_str() {
        "loop" => agent_loop::run(&location, &argument, Duration::from_millis(15)).unwrap(),
        "slow loop" => agent_loop::run(&location, &argument, Duration::from_secs(3600)).unwrap(),
        "race" => crate::crashes::race_until_killed(&location, argument.parse().unwrap()),
        _ => crate::sqlite::fill_disk(&location),
    }
}
