//! Times several engines on the same requests, and holds them to the same verdicts.

use std::hint::black_box;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// The engines take turns, so that a slow spell of the machine falls on all of them.
const ROUNDS: usize = 7;
const TURN: Duration = Duration::from_millis(15);

/// An engine that holds a policy.
pub struct Entrant<'a> {
    /// On requests that are already in the engine's own form.
    pub built: Lap<'a>,
    /// On their JSON text.
    pub from_json: Lap<'a>,
}

/// Judges each of its requests once, and notes whether it passes.
pub type Lap<'a> = Box<dyn FnMut(&mut Vec<bool>) -> Result<()> + 'a>;

pub fn lap<'a, R>(
    requests: impl AsRef<[R]> + 'a,
    mut passes: impl FnMut(&R) -> Result<bool> + 'a,
) -> Lap<'a> {
    Box::new(move |verdicts| {
        verdicts.clear();
        for request in black_box(requests.as_ref()) {
            verdicts.push(passes(request)?);
        }
        Ok(())
    })
}

impl<'a> Entrant<'a> {
    /// An engine that `read`s a request into its own form, and then judges it.
    pub fn new<R: 'a>(
        requests: &'a [String],
        read: impl Fn(&'a str) -> Result<R> + 'a,
        passes: impl Fn(&R) -> Result<bool> + 'a,
    ) -> Result<Self> {
        let texts: Vec<&str> = requests.iter().map(String::as_str).collect();
        let built: Vec<R> = texts.iter().map(|text| read(text)).collect::<Result<_>>()?;
        let first = Rc::new(passes);
        let second = first.clone();
        Ok(Self {
            built: lap(built, move |request| first(request)),
            from_json: lap(texts, move |text| second(&read(text)?)),
        })
    }
}

/// The seconds that each takes for a request, in its quickest lap, and the share that pass.
pub fn run(mut laps: Vec<(&str, Lap<'_>)>) -> Result<(Vec<f64>, f64)> {
    let (mut expected, mut verdicts) = (Vec::new(), Vec::new());
    laps[0].1(&mut expected)?;
    let mut best = vec![f64::INFINITY; laps.len()];
    for _ in 0..ROUNDS {
        for ((name, lap), best) in laps.iter_mut().zip(&mut best) {
            let turn = Instant::now();
            while turn.elapsed() < TURN {
                let start = Instant::now();
                lap(&mut verdicts)?;
                *best = best.min(start.elapsed().as_secs_f64() / verdicts.len() as f64);
                ensure!(expected.starts_with(&verdicts), "{name} gives other verdicts than opgate");
            }
        }
    }
    let passed = expected.iter().filter(|passes| **passes).count();
    Ok((best, passed as f64 / expected.len() as f64))
}

/// The seconds of the quickest of `runs` runs, without dropping what it made, and what it made.
pub fn quickest<T>(runs: usize, mut work: impl FnMut() -> Result<T>) -> Result<(f64, T)> {
    let mut timed = || {
        let start = Instant::now();
        let made = black_box(work()?);
        anyhow::Ok((start.elapsed().as_secs_f64(), made))
    };
    let (mut best, made) = timed()?;
    for _ in 1..runs {
        best = best.min(timed()?.0);
    }
    Ok((best, made))
}
