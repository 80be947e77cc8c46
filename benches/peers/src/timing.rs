//! Timing of work in this process, and of several engines on the same requests.
//!
//! A *batch* is one engine deciding each of a workload's requests once. Every timed batch must give
//! opgate's verdicts, so that no engine is fast by being wrong. The shortest time is reported,
//! because noise from the rest of the machine only ever adds time.

use std::hint::black_box;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// How many turns each engine gets. Taking turns spreads a slow spell of the machine over them all.
const ROUNDS: usize = 7;
/// For how long an engine starts new batches in one turn.
const TURN_DURATION: Duration = Duration::from_millis(15);

/// An engine that has loaded a workload's policy, and is ready to be timed in two ways.
pub struct PreparedEngine<'a> {
    /// Decides requests that were parsed beforehand into the engine's own form.
    pub from_parsed: BatchRunner<'a>,
    /// Parses each request's JSON text, and then decides it.
    pub from_json: BatchRunner<'a>,
}

impl<'a> PreparedEngine<'a> {
    /// Prepares an engine from its two steps: `parse` turns JSON into the engine's form of a
    /// request, and `decide` returns whether such a request passes.
    pub fn new<R: 'a>(
        requests: &'a [String],
        parse: impl Fn(&'a str) -> Result<R> + 'a,
        decide: impl Fn(&R) -> Result<bool> + 'a,
    ) -> Result<Self> {
        let texts: Vec<&str> = requests.iter().map(String::as_str).collect();
        let parsed: Vec<R> = texts.iter().map(|text| parse(text)).collect::<Result<_>>()?;

        // `decide` owns the engine's policy, which both runners need.
        let decide = Rc::new(decide);
        let shared_decide = Rc::clone(&decide);
        Ok(Self {
            from_parsed: batch_runner(parsed, move |request| decide(request)),
            from_json: batch_runner(texts, move |text| shared_decide(&parse(text)?)),
        })
    }
}

/// Runs one batch, and replaces the contents of its argument with whether each request passes.
pub type BatchRunner<'a> = Box<dyn FnMut(&mut Vec<bool>) -> Result<()> + 'a>;

/// Makes a runner that calls `decide` on each of `requests`. Only the whole loop is boxed, so a
/// batch pays for one dynamic call rather than one for each request.
pub fn batch_runner<'a, R>(
    requests: impl AsRef<[R]> + 'a,
    mut decide: impl FnMut(&R) -> Result<bool> + 'a,
) -> BatchRunner<'a> {
    Box::new(move |verdicts| {
        verdicts.clear();
        for request in black_box(requests.as_ref()) {
            verdicts.push(decide(request)?);
        }
        Ok(())
    })
}

/// The result of timing several engines on one workload.
pub struct EngineTimes {
    /// The time of one request in each engine's fastest batch, in the order of the engines.
    pub seconds_per_request: Vec<f64>,
    /// The share of the requests that pass, from 0 to 1.
    pub pass_rate: f64,
}

/// Times each of the named `runners`. The first must be opgate's, whose verdicts the others must
/// match.
pub fn time_engines(mut runners: Vec<(&str, BatchRunner<'_>)>) -> Result<EngineTimes> {
    let mut expected = Vec::new();
    let (_, run_opgate) = &mut runners[0];
    run_opgate(&mut expected)?;

    let mut verdicts = Vec::new();
    let mut seconds_per_request = vec![f64::INFINITY; runners.len()];
    for _ in 0..ROUNDS {
        for ((name, run_batch), shortest) in runners.iter_mut().zip(&mut seconds_per_request) {
            let turn_start = Instant::now();
            while turn_start.elapsed() < TURN_DURATION {
                let batch_start = Instant::now();
                run_batch(&mut verdicts)?;
                let seconds = batch_start.elapsed().as_secs_f64();
                *shortest = shortest.min(seconds / verdicts.len() as f64);

                // A very slow engine may have been given only the first few requests.
                ensure!(expected.starts_with(&verdicts), "{name} gives other verdicts than opgate");
            }
        }
    }

    let pass_count = expected.iter().filter(|passes| **passes).count();
    let pass_rate = pass_count as f64 / expected.len() as f64;
    Ok(EngineTimes { seconds_per_request, pass_rate })
}

/// The output of some work, and how long the work took.
pub struct Timed<T> {
    pub seconds: f64,
    pub output: T,
}

/// Does `work` `runs` times, and returns the shortest time with the output of the first run.
/// Dropping an output is not timed.
pub fn fastest_of<T>(runs: usize, mut work: impl FnMut() -> Result<T>) -> Result<Timed<T>> {
    let mut time_once = || {
        let start = Instant::now();
        let output = black_box(work()?);
        anyhow::Ok(Timed { seconds: start.elapsed().as_secs_f64(), output })
    };

    let Timed { mut seconds, output } = time_once()?;
    for _ in 1..runs {
        seconds = seconds.min(time_once()?.seconds);
    }
    Ok(Timed { seconds, output })
}
